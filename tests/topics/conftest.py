import random

import pytest

from ctxrank.topics.classifier import Example

WORDS = {
    "Animals/Birds": "wild animal feather wing nest beak 羽毛 鸟巢",
    "Animals/Fish": "wild animal fin gill river scale 鱼鳃 河流",
    "Cars": "engine wheel road fuel brake gear 发动机 车轮",
}


@pytest.fixture(scope="session")
def examples():
    chance = random.Random(0)
    return [
        Example(" ".join(chance.sample(words.split(), 3)), (path,))
        for path, words in WORDS.items()
        for _ in range(30)
    ]
