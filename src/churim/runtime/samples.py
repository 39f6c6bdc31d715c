"""Built-in questions and answers, on which a model is measured, so that no constant has to be fitted to it by hand."""

from collections.abc import Callable

import numpy as np

from churim.core.records import LogitScale
from churim.runtime.tokenizer import Ids, Tokenizer

Pair = tuple[Ids, Ids]  # the tokens of a query and of a text

_QUOTED_TOKENS = 20

SAMPLES = [
    (
        "how long does sourdough need to rise",
        "After shaping, leave the loaf for 3 to 4 hours at room temperature, or overnight in the fridge. A colder "
        "kitchen slows the yeast, so judge by volume rather than by the clock: the dough should grow by half.",
    ),
    (
        "When was the harbour bridge opened?",
        "Work began in 1923 under the city's chief engineer and employed about 1,400 people. The bridge was opened on "
        "19 March 1932, and it remained the widest in the country until a second crossing was built (1992).",
    ),
    (
        "Regular exercise lowers blood pressure in older adults.",
        "METHODS We randomly assigned 412 patients aged 65 or more to supervised walking or usual care. RESULTS At 12 "
        "months, systolic pressure was 5.1 mm Hg lower in the treatment group (95% CI, 2.9 to 7.3; P<0.001). Protein "
        "expression in muscle cells did not differ significantly between the two groups.",
    ),
    (
        "Why does the client report a timeout error?",
        "If the server does not reply within 30 seconds, the connection is closed and error 504 is logged. You can "
        "raise the limit in the settings file, but check first that no firewall blocks the port.",
    ),
    (
        "Who may cancel the contract?",
        "Either party may terminate this agreement by written notice. The tenant shall remain liable for any rent, "
        "fees and taxes that were due before that date, unless the court decides otherwise.",
    ),
    (
        "전세 보증금은 언제 돌려받을 수 있나요?",
        "임대차 계약이 끝나면 임대인은 주택을 인도받는 것과 동시에 보증금을 반환하여야 한다. 다만 밀린 관리비가 "
        "있는 경우에는 그 금액을 공제할 수 있으며, 분쟁이 생기면 조정위원회에 신청서를 제출한다.",
    ),
    (
        "이 산성은 누가 처음 쌓았는가?",
        "해발 480m의 능선을 따라 이어진 이 산성은 7세기 후반 신라의 왕이 북쪽의 침입을 막기 위해 쌓은 것으로 "
        "전해진다. 조선 시대인 1624년에 크게 고쳐 지었고, 현재는 사적으로 지정되어 많은 사람이 찾는다.",
    ),
    (
        "지난해 온라인 매출이 늘어난 이유를 설명해 주세요.",
        "□ 2023년 온라인 부문 매출은 전년 대비 12.4% 증가한 3조 2천억 원을 기록 ○ 모바일 주문 확대와 물류 "
        "시스템 개선이 주요 원인이며, 금리 상승으로 기업의 설비 투자는 감소할 것으로 전망됨",
    ),
]


def sample_pairs(tokenizer: Tokenizer, max_tokens: int) -> list[Pair]:
    """Tokenises each sample question with its answer.

    Args:
        tokenizer: The model's.
        max_tokens: The model's longest input, to which the pairs are cut.
    """
    room = max_tokens - tokenizer.pair_overhead
    return [
        (tokenizer.encode(question).ids[: room // 4], tokenizer.encode(answer).ids[: room * 3 // 4])
        for question, answer in SAMPLES
    ]


def mismatched(pairs: list[Pair]) -> list[Pair]:
    """Pairs each answer with the questions of the two samples before it, which it has nothing to do with.

    Args:
        pairs: Questions with their answers.
    """
    return [(pairs[number - shift][0], answer) for number, (_, answer) in enumerate(pairs) for shift in (1, 2)]


def measure_scale(logit: Callable[[Ids, Ids], float], pairs: list[Pair]) -> LogitScale:
    """Measures a cross-encoder's median logits for unrelated texts, and for texts that begin with the query.

    Args:
        logit: Scores a query and a text.
        pairs: Questions with their answers.
    """
    unrelated = [logit(question, answer) for question, answer in mismatched(pairs)]
    certain = [logit(answer[: min(_QUOTED_TOKENS, len(answer) // 3)], answer) for _, answer in pairs]
    return LogitScale(float(np.median(unrelated)), float(np.median(certain)))
