from churim.cli import main

main()
