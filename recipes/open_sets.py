"""The datasets that general-open is trained on, with alternative descriptions of each label."""

import json
import random
import re
import tomllib
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import kgner
from kgner import Doc, Span
from kgner.base.files import read_text, split_lines
from kgner.data.catalog import get_catalog_entry, list_catalog_names
from kgner.training.examples import UNCERTAIN_LABEL
from kgner.training.setup import drop_nested_entities

PERSON_DESCRIPTIONS = "人名 姓名 人物 人 人物名字"
LOCATION_DESCRIPTIONS = "地名 地点 位置 地区 地方"
ORGANISATION_DESCRIPTIONS = "机构 组织 组织机构 机构名 单位 机构名称"
# By dataset and label, separated by spaces. A label that is not listed is excluded from the loss.
LABEL_DESCRIPTIONS = {
    "msra": {"PER": PERSON_DESCRIPTIONS, "LOC": LOCATION_DESCRIPTIONS, "ORG": ORGANISATION_DESCRIPTIONS},
    "weibo": {
        "PER.NAM": PERSON_DESCRIPTIONS,
        "PER.NOM": "称谓 人的泛称 称呼",
        "GPE.NAM": "国家或城市 行政区 地名 地区",
        "ORG.NAM": ORGANISATION_DESCRIPTIONS,
        "LOC.NAM": "景点 场所名 地点",
    },
    "cluener": {
        "address": "地址 地点 地名 位置",
        "book": "书名 书籍 图书 出版物 作品",
        "company": "公司 企业 公司名 厂商 工作单位",
        "game": "游戏 游戏名 电子游戏",
        "government": "政府 政府机构 政府部门",
        "movie": "电影 影片 影视作品 电影名",
        "name": PERSON_DESCRIPTIONS,
        "organization": "组织 团体 球队或协会 社会组织",
        "position": "职位 职务 头衔 职业 职称",
        "scene": "景点 景区 旅游景点",
    },
    "cmeee": {
        "dis": "疾病 病名 疾病名称 诊断",
        "sym": "症状 临床表现 症状体征 体征",
        "pro": "医疗程序 治疗 手术或操作 治疗方法 疗法",
        "equ": "医疗设备 器械 仪器",
        "dru": "药物 药品 药名",
        "ite": "检验项目 检查 检查项目 化验指标",
        "bod": "身体 身体部位 部位 器官 解剖部位",
        "dep": "科室",
        "mic": "微生物 病原体 细菌或病毒",
    },
    "drug-leaflets": {
        "症状": "症状 不适 临床表现",
        "中药功效": "功效 疗效 作用",
        "人群": "人群 适用人群",
        "药物剂型": "剂型",
        "药物性味": "味道 性味 口味",
        "疾病": "疾病 病名",
        "证候": "证候 中医证型",
        "疾病分组": "疾病类别 病种",
        "食物分组": "食物类别 饮食",
        "药物成分": "成分 药材",
        "药物": "药物 药品",
        "食物": "食物 食品",
    },
    "media": {
        "book": "书名 小说 书籍 图书",
        "music": "歌曲 歌名 音乐",
        "video": "影视作品 电视剧 电影 剧名 影视剧 节目 动漫",
    },
    "literature": {
        "Thing": "事物 物品 东西",
        "Person": "人或人称 指人的词",
        "Location": "处所 场所",
        "Time": "时间 日期 时间词",
        "Metric": "数量 度量 数值",
        "Organization": ORGANISATION_DESCRIPTIONS,
    },
    "voice-commands": {
        "dishName": "菜名 菜品 美食",
        "ingredient": "食材 原料",
        "endLoc_city": "目的地 到达城市",
        "startLoc_city": "出发地 出发城市",
        "datetime_date": "日期",
        "datetime_time": "时间 时刻",
        "tvchannel": "电视频道 频道",
        "song": "歌曲 歌名",
        "target": "语言 语种",
        "author": "诗人 作者",
        "artist": "歌手 艺人 明星",
        "dynasty": "朝代",
        "app": "应用 软件 手机应用 App",
        "stock": "股票",
        "poetry": "诗词 诗名",
    },
}
SEGMENT_LENGTH = 56  # characters; a longer text is split at clause boundaries


@dataclass(frozen=True)
class DescribedDataset:
    name: str
    descriptions: dict[str, list[str]]  # by label
    docs: list[Doc]


class FineTypeMention(NamedTuple):
    doc: Doc  # with one labelled span
    fine_types: list[str]
    coarse_types: list[str]


def load_described_dataset(name: str) -> DescribedDataset:
    """Load the training split of a dataset in `LABEL_DESCRIPTIONS`, as distinct short segments."""
    descriptions = {label: alternatives.split() for label, alternatives in LABEL_DESCRIPTIONS[name].items()}
    segments = (
        segment
        for doc in _load_flat_docs(name)
        for segment in _split_into_segments(_normalize_spans(doc, descriptions))
    )
    return DescribedDataset(name, descriptions, list(dict.fromkeys(segments)))


def load_train_split(name: str) -> list[Doc]:
    has_splits = name in list_catalog_names("labelled")
    return kgner.load_data(f"{name}:train" if has_splits else get_catalog_entry(name).fetch()[0]).docs


def _load_flat_docs(name: str) -> list[Doc]:
    convert = {"cmeee": _mask_long_symptoms, "voice-commands": _relabel_name_slots}.get(name)
    docs = load_train_split(name)
    return drop_nested_entities(list(map(convert, docs)) if convert else docs)


def _relabel_name_slots(doc: Doc) -> Doc:
    """The type of the slot `name` is the command's domain."""
    spans = (
        Span(span.start, span.end, doc.fields["domain"] if span.label == "name" else span.label)
        for span in doc.entities
    )
    return Doc(doc.text, tuple(spans))


def _mask_long_symptoms(doc: Doc) -> Doc:
    """CMeEE's symptoms are often whole clauses. Keep their nested entities, and exclude the rest from the loss."""
    spans = set(doc.entities)
    for symptom in (span for span in doc.entities if span.label == "sym"):
        nested_spans = [span for span in doc.entities if span != symptom and span.overlaps(symptom)]
        if nested_spans or len(symptom.text) > 6:
            characters = (Span(index, index + 1, UNCERTAIN_LABEL) for index in range(symptom.start, symptom.end))
            spans = spans - {symptom} | {span for span in characters if not any(map(span.overlaps, nested_spans))}
    return Doc(doc.text, tuple(spans))


def _normalize_spans(doc: Doc, labels: Container[str]) -> Doc:
    """Strip title marks from each span, and exclude spans with other `labels` from the loss."""
    spans = []
    for span in doc.entities:
        margin = int(len(span.text) > 2 and span.text[0] == "《" and span.text[-1] == "》")
        spans.append(
            Span(span.start + margin, span.end - margin, span.label if span.label in labels else UNCERTAIN_LABEL)
        )
    return Doc(doc.text, tuple(spans))


def _split_into_segments(doc: Doc) -> Iterator[Doc]:
    boundaries = [match.end() for match in re.finditer(r"[，。；！？,;\s]", doc.text)]
    boundaries = [index for index in boundaries if not any(span.start < index < span.end for span in doc.entities)]
    start = 0
    while start < len(doc.text):
        ends = [index for index in (*boundaries, len(doc.text)) if index > start]
        end = max((index for index in ends if index <= start + SEGMENT_LENGTH), default=ends[0])
        if 4 <= len(doc.text[start:end].strip()) <= 2 * SEGMENT_LENGTH:
            spans = (
                Span(span.start - start, span.end - start, span.label)
                for span in doc.entities
                if start <= span.start < end
            )
            yield Doc(doc.text[start:end], tuple(spans))
        start = end


def load_fine_type_mentions() -> list[FineTypeMention]:
    """Load `fine-types`. It labels one mention in each text, so only the two adjacent characters count as O."""
    mentions = []
    for line in split_lines(read_text(get_catalog_entry("fine-types").fetch()[0])):
        record = json.loads(line)
        (start, end), text = record["span"], record["sentence"]
        offset = max(start - 14, 0)
        text, start, end = text[offset : end + 12], start - offset, end - offset
        ignored_spans = [
            Span(left, right, UNCERTAIN_LABEL) for left, right in ((0, start - 1), (end + 1, len(text))) if left < right
        ]
        doc = _normalize_spans(Doc(text, (Span(start, end, "mention"), *ignored_spans)), {"mention"})
        fine_types = [fine_type for fine_type in record["label_types"] if "/" not in fine_type]
        mentions.append(FineTypeMention(doc, fine_types, record["general_type"]))
    return mentions


def generate_template_dataset(rng: random.Random) -> DescribedDataset:
    """Generate 4,000 model-labelled sentences from the names and templates of kinds.toml."""
    tables = tomllib.loads(Path(__file__).with_name("kinds.toml").read_text(encoding="utf-8"))
    weights = [len(table["names"]) ** 0.7 for table in tables.values()]
    docs = []
    for _ in range(4000):
        text, spans = "", []
        for label in rng.choices(list(tables), weights, k=rng.choice([1, 2, 2])):
            before, after = rng.choice(tables[label]["patterns"].split()).split("X")
            name = rng.choice(tables[label]["names"].split()).replace("_", " ")
            text += ("，" if text else "") + before
            spans.append(Span(len(text), len(text) + len(name), label))
            text += name + after
        docs.append(Doc(text + rng.choice(["", "。"]), tuple(spans)))
    return DescribedDataset("kinds", {label: table["words"].split() for label, table in tables.items()}, docs)
