import pytest


def test_thousands_of_definitions_are_filed_three_or_four_levels_deep(wordnet):
    assert 5000 < len(wordnet) < 7000
    assert all(document.title and document.text for document in wordnet.values())
    assert {len(document.categories[0].split("/")) for document in wordnet.values()} == {3, 4}


@pytest.mark.parametrize(
    ("word", "topics"),
    [
        ("bass", ["Nature/Animals/Fish", "Arts/Music"]),
        ("crane", ["Nature/Animals/Birds", "Technology/Engineering"]),
        ("mouse", ["Nature/Animals/Mammals", "Technology/Computing"]),
        ("bank", ["Nature/Earth", "Business/Finance"]),
    ],
)
def test_an_ambiguous_word_finds_each_of_its_senses(wordnet, search_wordnet, word, topics):
    paths = [wordnet[key].categories[0] for key in search_wordnet(word)]
    assert [topic for topic in topics if any(path.startswith(topic) for path in paths)] == topics


def test_fish_and_music_point_to_different_senses_of_bass(wordnet, search_wordnet):
    def topics(word):
        return {wordnet[key].categories[0].split("/")[0] for key in search_wordnet(word)[:10]}

    assert topics("fish") & topics("bass") == {"Nature", "Food"}
    assert topics("music") & topics("bass") == {"Arts"}
