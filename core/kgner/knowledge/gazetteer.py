"""Builds the gazetteer of the graph `default`: the dictionaries' names, each with its entity type."""

import re
from collections.abc import Mapping, Sequence

from kgner.knowledge.dictionaries import (
    LOCATION,
    ORGANISATION,
    PERSON,
    CedictEntry,
    classify_gloss,
    load_thuocl_words,
    read_cedict_entries,
    read_jieba_words,
)

ORGANISATION_SUFFIXES = (
    *"会局部院社厂队团党署厅所校委台馆",
    "公司",
    "大学",
    "中学",
    "小学",
    "银行",
    "中心",
    "组织",
    "法庭",
)
_LOCATION_SUFFIXES = tuple("省市县镇乡村州江河湖山岛")
_MIN_SHORT_NAME_COUNT = 30  # in jieba; a rarer two-character name is mostly a chance bigram
_CAPITAL_OF = re.compile(r"capital (?:city )?of (?:the )?([A-Z]\w+(?: [A-Z]\w+)*)")
_HISTORICAL_PERIOD = re.compile(r"\b(?:dynast(?:y|ies)|period|era|war|kingdoms|reign name)\b", re.IGNORECASE)
_THUOCL_NOUN_CATEGORIES = ("动物", "食物")
_TYPE_BY_POS_TAG = {"nr": PERSON, "nrt": PERSON, "nrfg": PERSON, "ns": LOCATION, "nt": ORGANISATION}


def build_gazetteer() -> dict[str, str]:
    """Return each word's type. CC-CEDICT decides for its own words; the other lists add words shaped like names."""
    entries = list(read_cedict_entries())
    cedict_words = {entry.word for entry in entries}
    common_words = {entry.word for entry in entries if not entry.is_name}
    proper_names = cedict_words - common_words
    surnames = {entry.word for entry in entries if entry.glosses[0].startswith("surname ")}
    jieba = {word: (count, pos_tag) for word, count, pos_tag in read_jieba_words()}
    thuocl = load_thuocl_words()

    def has_name_form(word: str, entity_type: str | None) -> bool:
        if entity_type == PERSON:
            return (
                len(word) == 3 and word[0] in surnames and word[:2] not in cedict_words and word[1:] not in common_words
            )
        if entity_type == LOCATION:
            return len(word) > 2 and word.endswith(_LOCATION_SUFFIXES) and word[-2:] not in common_words
        starts_with_name = any(word[:length] in proper_names for length in range(2, len(word)))
        return entity_type == ORGANISATION and word.endswith(ORGANISATION_SUFFIXES) and starts_with_name

    type_by_word = {word: LOCATION for word in thuocl["地名"] if has_name_form(word, LOCATION)}
    for word, (_, pos_tag) in jieba.items():
        entity_type = _TYPE_BY_POS_TAG.get(pos_tag)
        if (
            entity_type
            and has_name_form(word, entity_type)
            and not (entity_type == PERSON and word.endswith(tuple("省市县区镇乡村")))
        ):
            type_by_word[word] = entity_type
    type_by_word |= {word: PERSON for word in thuocl["历史人名"] if len(word) > 2}
    type_by_word = {word: entity_type for word, entity_type in type_by_word.items() if word not in cedict_words}
    type_by_word |= {
        word: entity_type
        for entity_type in _THUOCL_NOUN_CATEGORIES
        for word in thuocl[entity_type]
        if word not in proper_names
    }
    return type_by_word | _classify_cedict_names([entry for entry in entries if entry.word in proper_names], jieba)


def _classify_cedict_names(entries: Sequence[CedictEntry], jieba: Mapping[str, tuple[int, str]]) -> dict[str, str]:
    """Type each name by its gloss, or by jieba's tag where the gloss is a bare English name."""
    countries = {name for entry in entries for gloss in entry.glosses for name in _CAPITAL_OF.findall(gloss)}
    type_by_word: dict[str, str] = {}
    for word, _, glosses in entries:
        count, pos_tag = jieba.get(word, (0, ""))
        gloss_type = LOCATION if glosses[0] in countries else classify_gloss(glosses[0])
        pos_type = _TYPE_BY_POS_TAG.get(pos_tag)
        if pos_type == ORGANISATION and word.endswith(ORGANISATION_SUFFIXES):
            entity_type: str | None = ORGANISATION
        elif _is_misleading_gloss(glosses[0], gloss_type, pos_tag):
            entity_type = None
        elif gloss_type:
            entity_type = gloss_type
        elif pos_type == PERSON:  # jieba takes most foreign names for people's
            entity_type = PERSON if classify_gloss("/".join(glosses)) == PERSON else None
        else:
            entity_type = pos_type if "-" not in glosses[0] else None  # "China-USA" is two names
        if entity_type and (len(word) > 2 or count >= _MIN_SHORT_NAME_COUNT or entity_type == PERSON):
            type_by_word.setdefault(word, entity_type)
    return type_by_word


def _is_misleading_gloss(gloss: str, entity_type: str | None, pos_tag: str) -> bool:
    """Detect a dynasty's years, which look like a lifetime, and a common noun such as "Party member"."""
    if entity_type == PERSON:
        return bool(_HISTORICAL_PERIOD.search(gloss.partition("(")[0]))
    return entity_type == ORGANISATION and pos_tag == "n"


def build_legacy_gazetteer() -> dict[str, str]:
    """Return the words of `default-1`: every list's names, typed by CC-CEDICT, or else THUOCL, or else jieba."""
    type_by_word = {
        word: _TYPE_BY_POS_TAG[pos_tag] for word, _, pos_tag in read_jieba_words() if pos_tag in _TYPE_BY_POS_TAG
    }
    thuocl = load_thuocl_words()
    for category, entity_type in {"地名": LOCATION, "历史人名": PERSON, "动物": "动物", "食物": "食物"}.items():
        type_by_word |= dict.fromkeys(thuocl[category], entity_type)
    for word, is_name, glosses in read_cedict_entries():
        if is_name and (gloss_type := classify_gloss(glosses[0])):
            type_by_word[word] = gloss_type
    return type_by_word
