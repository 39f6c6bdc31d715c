"""Records, rules and protocols that every other layer shares."""
