"""The labelled corpora that the Wikipedia models learn from, with the descriptions and category of each label."""

import random
from dataclasses import dataclass
from functools import cache

import kgner
from kgner import Doc, Span
from kgner.training.examples import UNCERTAIN_LABEL
from open_sets import (
    LABEL_DESCRIPTIONS,
    LOCATION_DESCRIPTIONS,
    ORGANISATION_DESCRIPTIONS,
    PERSON_DESCRIPTIONS,
    load_described_dataset,
)

# The default labels, by category, and the descriptions under which they are trained.
COARSE_LABELS = {"person": "PER", "organization": "ORG", "location": "LOC", "work": "WORK", "product": "PRODUCT"}
COARSE_DESCRIPTIONS = {
    "PER": PERSON_DESCRIPTIONS.split(),
    "ORG": ORGANISATION_DESCRIPTIONS.split(),
    "LOC": LOCATION_DESCRIPTIONS.split(),
    "WORK": ["作品", "作品名", "文艺作品"],
    "PRODUCT": ["产品", "产品名", "商品"],
}
# For each label of multiconer2: its category, then its descriptions.
MULTICONER_LABELS = {
    "Artist": "person 艺人 艺术家 明星",
    "Athlete": "person 运动员 球员 选手",
    "Politician": "person 政治家 政治人物 政客",
    "Scientist": "person 科学家 学者",
    "Cleric": "person 宗教人物 神职人员",
    "SportsManager": "person 教练 体育经理",
    "OtherPER": "person 其他人物",
    "ORG": "organization 组织 机构",
    "SportsGRP": "organization 球队 体育组织",
    "MusicalGRP": "organization 乐队 音乐团体",
    "PublicCorp": "organization 上市公司 公司",
    "PrivateCorp": "organization 私营公司",
    "CarManufacturer": "organization 车企 汽车制造商",
    "AerospaceManufacturer": "organization 航空企业 飞机制造商",
    "HumanSettlement": "location 城市或国家 行政区 城镇",
    "Facility": "location 建筑 设施",
    "Station": "location 车站",
    "OtherLOC": "location 其他地点",
    "VisualWork": "work 影视作品 电影或电视剧 影视剧",
    "WrittenWork": "work 书刊 书籍或报刊 出版物",
    "MusicalWork": "work 音乐作品 歌曲或专辑",
    "ArtWork": "work 艺术品 美术作品",
    "Software": "ambiguous 软件或游戏 软件",
    "OtherPROD": "product 产品 其他产品",
    "Vehicle": "product 交通工具 载具",
    "Food": "goods 食物 食品",
    "Drink": "goods 饮料 饮品",
    "Clothing": "goods 服装 衣物",
    "Disease": "medical 疾病 病名",
    "Symptom": "medical 症状",
    "Medication/Vaccine": "medical 药物 药物或疫苗",
    "AnatomicalStructure": "medical 器官 身体部位 解剖结构",
    "MedicalProcedure": "medical 疗法 医疗程序",
}
CATEGORIES = {
    "multiconer2": {label: words.split()[0] for label, words in MULTICONER_LABELS.items()},
    "msra": {"PER": "person", "ORG": "organization", "LOC": "location"},
    "weibo": {"PER.NAM": "person", "ORG.NAM": "organization", "GPE.NAM": "location", "LOC.NAM": "location"},
    "cluener": {"name": "person"}
    | dict.fromkeys(("company", "government", "organization"), "organization")
    | dict.fromkeys(("address", "scene"), "location")
    | dict.fromkeys(("book", "game", "movie"), "work"),
    "media": dict.fromkeys(LABEL_DESCRIPTIONS["media"], "work"),
}


@dataclass(frozen=True)
class TrainingCorpus:
    """Short labelled texts. `categories` lacks a label that is no name, and may be empty."""

    name: str
    descriptions: dict[str, list[str]]
    categories: dict[str, str]
    docs: list[Doc]


@cache
def load_public_corpus(name: str) -> TrainingCorpus:
    """Return the training split of a public set, in a fixed random order."""
    if name == "multiconer2":
        descriptions = {label: words.split()[1:] for label, words in MULTICONER_LABELS.items()}
        docs = list(kgner.load_data("multiconer2:train").docs)
    else:
        corpus = load_described_dataset(name)
        descriptions, docs = corpus.descriptions, corpus.docs
    random.Random(0).shuffle(docs)
    return TrainingCorpus(name, descriptions, CATEGORIES.get(name, {}), docs)


def to_coarse_labels(doc: Doc, categories: dict[str, str]) -> Doc:
    """Return `doc` under the default labels. An entity that may or may not have one is left out of the loss."""
    spans = []
    for span in doc.entities:
        category = categories.get(span.label)
        if category in COARSE_LABELS:
            spans.append(Span(span.start, span.end, COARSE_LABELS[category]))
        elif span.label == UNCERTAIN_LABEL or category in ("ambiguous", "goods"):
            spans.append(Span(span.start, span.end, UNCERTAIN_LABEL))
    return Doc(doc.text, tuple(spans))
