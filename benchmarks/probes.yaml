# Model-labelled probes: questions on which shared words point to the wrong document.
# Each is [question, the right document, wrong documents...]. " … " marks where filler text goes in the long form.
en:
  filler: >-
    This page is reviewed by the documentation team every quarter. Comments can be left at the bottom, and are read
    on weekdays. The chapters that follow may be read in any order. Tables and figures are numbered separately in each
    chapter. A printed copy is kept at the front desk for anyone who prefers paper. Names of people in the examples are
    invented. Earlier editions were written by several volunteers, whom we thank warmly. The layout was redesigned to
    suit small screens. Terms in italics are explained in the glossary near the end. Translations are prepared some
    weeks after the original appears. Headings were shortened at the request of readers. Photographs come from our own
    archive. An index of subjects closes the volume. Suggestions for new chapters are always welcome. Spelling follows
    the house style guide. Page numbers restart in each appendix.
  negation:
    - ["Which plan does not include phone support?", "The Starter plan comes without phone support; help is by email only.", "The Business plan does include phone support, and which number you call depends on the plan.", "Phone support is included in the Premium plan."]
    - ["Which dishes contain no nuts?", "The tomato soup and the lemon rice are nut-free dishes.", "These dishes contain nuts: the pesto pasta and the satay contain nuts in large amounts.", "Nuts are served with most dishes at the bar."]
    - ["When am I not allowed to return an item?", "Items cannot be returned once the seal is broken.", "You are allowed to return an item when it is unused, and allowed to return any item by post.", "When you return an item, keep the receipt."]
    - ["Can I enter the lab without a badge?", "Nobody may enter unless they wear a badge; staff who forgot theirs must get a day pass.", "The lab badge is blue. You can enter your name on the lab badge form to order a badge.", "You can enter the lab's photo contest in May."]
    - ["What happens if I don't pay the invoice?", "Unpaid invoices lead to the account being suspended after 30 days.", "If you pay the invoice, what happens next is that we send a receipt for the invoice you pay.", "You can pay the invoice by card."]
  condition:
    - ["Does mesh mode work on firmware 3.5?", "Mesh mode is available on firmware 3.8 or later only.", "Firmware 3.5 fixed the clock. Guest mode and night mode work on firmware 3.5.", "Mesh cases work well to protect the unit from dust."]
    - ["Can a 15-year-old open an account?", "Customers must be at least 18 to open an account.", "Our 15-year-old bank can open an account of its history at the anniversary show.", "An account that is 15 years old earns a loyalty badge."]
    - ["Is shipping free for a 20 dollar order?", "Shipping is free only for orders above 50 dollars.", "Order a free sample and get a 20 dollar voucher for the shipping museum.", "A 20 dollar order earns free loyalty points."]
    - ["Do part-time staff get paid leave?", "Paid leave is granted to employees who work 15 hours a week or more, including part-timers.", "Part-time staff get paid on the 25th and must leave their time sheets with the staff office.", "Staff leave the building through the side door."]
    - ["Can I take a 12 kg bag into the cabin?", "Hand luggage in the cabin may weigh no more than 8 kg.", "The cabin shop sells a 12 kg bag of firewood that you can take to your cabin.", "Take a paper bag from the seat pocket if you feel ill."]
  direction:
    - ["How do I convert PDF to Word?", "To turn a PDF into a Word file, open it and choose Export as DOCX.", "To convert Word to PDF, open the Word file and choose Save as PDF.", "Word can convert tables to text."]
    - ["When does the train from Busan to Seoul leave?", "The Seoul-bound train departs Busan at 7:10.", "The train from Seoul to Busan leaves at 9:30.", "The train museum in Seoul is closed on Mondays."]
    - ["How to migrate from MySQL to PostgreSQL?", "Use pgloader to move a MySQL database into PostgreSQL.", "To migrate from PostgreSQL to MySQL, use the Workbench migration wizard.", "MySQL and PostgreSQL are both relational databases."]
    - ["What does the tenant owe the landlord?", "The tenant must pay rent and the cost of any damage.", "The landlord owes the tenant repairs and the return of the deposit.", "The landlord and the tenant met in 2019."]
    - ["How do I move money from savings to checking?", "Choose Withdraw in your savings account, and the amount arrives in checking at once.", "To move money from checking to savings, choose Deposit.", "Checking your savings regularly is a good habit."]
  sense:
    - ["How fast can a jaguar run?", "The big cat reaches 80 km/h in short sprints, which makes the jaguar a fine hunter.", "The Jaguar factory can run three shifts, and how fast it builds cars depends on parts.", "A Jaguar dealer can run a fast credit check."]
    - ["How do I charge the battery?", "Plug the cable into the port and leave it for two hours until the battery is full.", "The police charge him with assault and battery, and the battery charge carries a fine.", "There is a service charge for the artillery battery tour."]
    - ["What do pythons eat?", "These snakes feed on rodents and birds; a large python can swallow a deer.", "Python programs eat memory when they do not close files.", "What Python developers eat at the conference is up to the caterer."]
    - ["How do I get rid of a mouse in the kitchen?", "Seal the holes, store food in jars and set traps to remove mice from your home.", "To get rid of mouse lag in the Kitchen Designer app, update the mouse driver.", "A wireless mouse is handy for the kitchen computer."]
    - ["What is the interest rate at the bank?", "Savings earn 3.2% a year at our branches, with interest paid monthly.", "The river bank erodes at a rate that is of great interest to geologists.", "Interest in the food bank grew at a steady rate."]
  paraphrase:
    - ["How can I get my money back?", "Refunds are issued within five days after you submit the request form.", "You can get back to the money museum by bus.", "Get back pain relief for little money."]
    - ["My laptop won't turn on", "If the computer fails to start, hold the power button for ten seconds.", "Turn left at the laptop shop on the corner.", "The laptop stand can turn on its base."]
    - ["Who is the boss of the firm?", "Maria Keller has been chief executive of the company since 2019.", "The final boss of the game has a firm grip.", "A firm mattress is the boss of back care."]
    - ["How much does it cost to get in?", "Admission is twelve dollars for adults and six for children.", "It does not cost much effort to get in shape.", "Get in line early, as much of the queue is outdoors."]
    - ["Can I bring my dog?", "Pets are welcome in all rooms of the hotel.", "A hot dog stand can bring in good income.", "The dog days of summer bring thunderstorms."]
  exception:
    - ["Can sale items be refunded?", "All purchases can be refunded within 30 days. … This does not apply to anything bought at a discount, which is final.", "Sale items are displayed near the door. … New sale items arrive on Fridays.", "Deposits for rented items are refunded at the desk."]
    - ["Is the museum open on public holidays?", "The museum is open daily from nine to five. … The only exception is national holidays, when the doors stay shut.", "The museum has an open exhibition about public holidays in history. … It shows old calendars.", "Public holidays are listed on the government's site."]
    - ["Do children need a ticket?", "Every passenger needs a ticket. … However, those under six travel for nothing.", "Children need to draw a ticket for the school raffle. … The prizes are books.", "Children need plenty of sleep."]
    - ["Do interns have to submit a weekly report?", "All staff submit a weekly report on Friday. … Interns are exempt from this duty.", "A weekly report on interns in the economy was published. … It says that interns have more choice.", "Interns have lunch with a mentor weekly."]
    - ["Does the warranty cover water damage?", "The warranty covers all faults for two years. … Harm caused by liquids is excluded.", "The water bottle has a cover that prevents damage. … The warranty card is in the box.", "Water damage closed the library."]
ko:
  filler: >-
    이 문서는 분기마다 편집 담당자가 검토합니다. 의견은 맨 아래 칸에 남겨 주시면 평일에 확인합니다. 각 장은 순서와
    상관없이 읽어도 좋습니다. 표와 그림의 번호는 장마다 새로 매겼습니다. 종이책은 1층 안내실에 비치해 두었습니다.
    예시에 나오는 인물은 모두 가상입니다. 초판을 집필해 주신 여러 자원봉사자께 깊이 감사드립니다. 작은 화면에 맞추어
    편집을 새로 했습니다. 기울여 쓴 낱말은 끝부분의 용어집에서 풀이합니다. 번역본은 원문이 나오고 몇 주 뒤에 펴냅니다.
    독자의 요청에 따라 제목을 짧게 다듬었습니다. 사진은 자체 자료실에서 골랐습니다. 책 끝에는 찾아보기를 실었습니다.
    새로운 주제에 대한 제안을 언제나 환영합니다. 맞춤법은 편집 지침을 따릅니다. 부록의 쪽 번호는 따로 붙였습니다.
  negation:
    - ["전화 상담이 포함되지 않은 요금제는?", "스타터 요금제는 전화 상담 없이 이메일 문의만 받습니다.", "비즈니스 요금제는 전화 상담이 포함된 요금제입니다.", "프리미엄 요금제에는 전화 상담이 포함됩니다."]
    - ["견과류가 들어가지 않은 메뉴는 무엇인가요?", "토마토 수프와 레몬밥에는 견과류를 전혀 쓰지 않습니다.", "견과류가 들어가는 메뉴는 페스토 파스타와 호두 샐러드입니다.", "견과류는 모든 메뉴에 추가할 수 있습니다."]
    - ["반품이 안 되는 경우는 언제인가요?", "봉인을 뜯은 상품은 반품할 수 없습니다.", "반품이 되는 경우는 상품을 쓰기 전이며, 반품이 되는 경우 배송비도 돌려드립니다.", "반품이 많은 달은 1월입니다."]
    - ["출입증 없이 실험실에 들어갈 수 있나요?", "출입증을 두고 온 사람은 임시증을 받아야만 입장할 수 있습니다.", "실험실 출입증에 들어갈 사진은 총무팀에 낼 수 있습니다.", "실험실에 들어갈 새 장비를 주문했습니다."]
    - ["요금을 내지 않으면 어떻게 되나요?", "미납 상태가 30일을 넘기면 서비스가 정지됩니다.", "요금을 내면 어떻게 되는지 안내합니다. 요금을 내면 영수증이 발송됩니다.", "요금을 내는 방법은 카드와 이체입니다."]
  condition:
    - ["펌웨어 3.5에서 메시 기능을 쓸 수 있나요?", "메시 기능은 펌웨어 3.8 이상에서만 지원됩니다.", "펌웨어 3.5에서 시계 오류를 고쳤고, 펌웨어 3.5에서 야간 기능을 쓸 수 있습니다.", "메시 소재 덮개는 먼지를 막는 기능이 있습니다."]
    - ["15살도 계좌를 만들 수 있나요?", "계좌 개설은 만 18세 이상만 가능합니다.", "창립 15주년을 맞아 계좌를 주제로 한 포스터를 만들 수 있습니다.", "15년 넘은 계좌에는 기념품을 드립니다."]
    - ["2만 원어치 주문하면 배송비가 무료인가요?", "배송비는 5만 원 이상 구매할 때에만 면제됩니다.", "2만 원어치 주문하면 무료 견본을 드립니다.", "배송비가 오른 것은 유가 때문입니다."]
    - ["시간제 직원도 유급 휴가를 받나요?", "주 15시간 이상 일하는 근로자라면 누구에게나 유급 휴가가 주어집니다.", "시간제 직원도 휴가철 안전 교육을 받습니다.", "직원 휴가 사진 공모전을 엽니다."]
    - ["12kg 가방을 기내에 가지고 탈 수 있나요?", "기내 휴대 수하물은 8kg까지만 허용됩니다.", "기내에 비치된 잡지에서 12kg 감량 수기와 가방 광고를 볼 수 있습니다.", "가방을 가지고 온 손님께 이름표를 드립니다."]
  direction:
    - ["PDF를 워드로 변환하는 방법", "PDF 파일을 열고 내보내기에서 워드 문서를 고르면 됩니다.", "워드를 PDF로 변환하는 방법은 다른 이름으로 저장을 누르는 것입니다.", "워드에서 표를 글로 변환할 수 있습니다."]
    - ["부산에서 서울로 가는 첫차는 몇 시인가요?", "서울행 첫 열차는 부산역을 5시 10분에 출발합니다.", "서울에서 부산으로 가는 첫차는 5시 30분입니다.", "서울의 철도 박물관은 9시에 엽니다."]
    - ["원화를 달러로 바꾸려면 어떻게 하나요?", "달러를 사려면 창구에 원화와 신분증을 내면 됩니다.", "달러를 원화로 바꾸려면 외화 매도 메뉴를 이용합니다.", "원화와 달러는 모두 법정 통화입니다."]
    - ["임차인이 임대인에게 지급해야 하는 것은?", "임차인은 매달 월세와 관리비를 내야 합니다.", "임대인이 임차인에게 지급해야 하는 것은 보증금과 수리비입니다.", "임대인과 임차인은 2019년에 처음 만났습니다."]
    - ["아이폰에서 갤럭시로 사진을 옮기는 법", "새 갤럭시에서 스마트 스위치를 실행하면 아이폰의 사진을 가져옵니다.", "갤럭시에서 아이폰으로 사진을 옮기는 법은 전용 앱을 쓰는 것입니다.", "아이폰과 갤럭시는 사진 품질이 비슷합니다."]
  sense:
    - ["배가 아플 때 어떻게 해야 하나요?", "복통이 있으면 배를 따뜻하게 하고, 심하면 병원에 갑니다.", "배가 항구에 들어올 때 어떻게 해야 하는지는 선장이 정합니다.", "배가 익을 때는 봉지를 벗겨야 합니다."]
    - ["눈이 많이 오면 학교는 쉬나요?", "폭설 경보가 내려지면 휴교합니다.", "눈이 많이 피로하면 학교 보건실에서 안약을 받을 수 있습니다.", "학교는 눈이 나쁜 학생을 앞자리에 앉힙니다."]
    - ["사과는 어떻게 보관하나요?", "사과는 하나씩 싸서 냉장고에 넣으면 오래갑니다.", "공식 사과는 어떻게 작성하고 사과문은 누가 결재하는지 홍보팀이 정합니다.", "진심 어린 사과는 관계를 회복시킵니다."]
    - ["말은 하루에 얼마나 먹나요?", "다 자란 말은 날마다 건초를 10kg쯤 먹습니다.", "사람의 말은 하루에 얼마나 될까요? 평균 만 단어쯤 말합니다.", "그의 말은 하루에도 몇 번씩 바뀝니다."]
    - ["차를 우리는 물의 온도는?", "녹차 잎은 70도쯤으로 식힌 물에 2분 담가 둡니다.", "우리는 차를 세차할 때 물의 온도는 신경 쓰지 않습니다.", "차를 오래 몰면 냉각수 온도가 오릅니다."]
  paraphrase:
    - ["돈을 돌려받고 싶어요", "환불은 신청서를 내면 닷새 안에 처리됩니다.", "돈을 모으고 싶어 하는 청년을 위한 강좌입니다.", "팽이를 돌려 보고 싶은 어린이는 체험관으로 오세요."]
    - ["노트북이 안 켜져요", "컴퓨터 전원이 들어오지 않으면 버튼을 10초 동안 누르세요.", "노트북이 들어가는 가방을 할인합니다.", "가로등이 켜져 있는 길에 노트북 매장이 있습니다."]
    - ["이 회사 사장님은 누구예요?", "김하늘 씨가 2019년부터 대표이사를 맡고 있습니다.", "회사 앞 분식집 사장님은 누구에게나 친절합니다.", "이 회사 로고는 파란색입니다."]
    - ["들어가는 데 얼마예요?", "입장료는 어른 만 원, 어린이 오천 원입니다.", "김치에 들어가는 소금이 얼마나 중요한지 알아봅니다.", "동굴로 들어가는 데 안전모가 필요합니다."]
    - ["강아지 데려가도 돼요?", "반려동물은 모든 객실에 동반할 수 있습니다.", "강아지풀은 길가에 흔히 자랍니다.", "강아지 인형은 기념품점에서 팝니다."]
  exception:
    - ["할인 상품도 환불되나요?", "모든 상품은 30일 안에 환불됩니다. … 다만 세일 기간에 싸게 산 물건은 예외입니다.", "할인 상품은 입구에 진열합니다. … 새 할인 상품도 금요일에 들어옵니다.", "대여 보증금은 창구에서 환불됩니다."]
    - ["박물관은 공휴일에도 여나요?", "박물관은 매일 9시부터 5시까지 엽니다. … 단, 설날과 추석 같은 법정 휴일에는 문을 닫습니다.", "박물관은 공휴일의 역사에 관한 책을 펴냈습니다. … 옛 달력도 실었습니다.", "공휴일에도 고속도로는 붐빕니다."]
    - ["어린이도 승차권이 필요한가요?", "모든 승객은 승차권이 있어야 합니다. … 그러나 여섯 살 미만은 그냥 탈 수 있습니다.", "어린이도 승차권 그리기 대회에 나갈 수 있습니다. … 필요한 도구는 크레파스입니다.", "어린이도 충분한 잠이 필요합니다."]
    - ["인턴도 주간 보고서를 내야 하나요?", "전 직원은 금요일마다 주간 보고서를 냅니다. … 인턴은 이 의무에서 제외됩니다.", "인턴 채용 동향에 관한 주간 보고서를 연구소가 냈습니다. … 인턴도 늘었다고 합니다.", "인턴도 주간 회식에 초대됩니다."]
    - ["침수 고장도 무상 수리가 되나요?", "구입 후 2년 동안 모든 고장을 무상으로 수리합니다. … 물에 빠뜨린 경우는 여기에 해당하지 않습니다.", "침수 피해를 본 고장의 주민에게 무상 급식을 합니다. … 도로 수리가 끝났습니다.", "침수 지역의 도서관이 문을 닫았습니다."]
