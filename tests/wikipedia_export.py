"""A small model-written export in the form of Chinese Wikipedia's."""

import json
from dataclasses import replace

from kgner.knowledge.wikipedia.snapshots import SNAPSHOTS

_BODY = "\n\n" + "这一段只用来增加条目的长度。" * 300
_LEADS = {
    "杭州市": "杭州市（），简称杭，是中华人民共和国浙江省的省会城市。",
    "周杰倫": "周杰倫（英語：Jay Chou，），臺灣男歌手、音樂人。",
    "刺猬": "刺猬是一种身上长刺的小型哺乳动物。",
    "刺猬 (乐队)": "刺猬是一支来自北京的摇滚乐队。",
    "长江七号 (电影)": "《长江七号》是一部2008年上映的香港科幻喜剧电影。",
    "长江七号 (游戏)": "《长江七号》是一款根据电影改编的电子游戏。",
    "卡尔·马克思": "卡尔·马克思（），德国哲学家、经济学家。",
    "华为技术有限公司": "华为技术有限公司，简称华为，是一家总部位于深圳的科技公司。",
    "泰坦尼克号 (电影)": "《-{zh-cn:泰坦尼克号;zh-tw:鐵達尼號}-》是一部<br>1997年的[[美国|美国]]爱情电影。",
    "尤文图斯足球俱乐部": "尤文图斯足球俱乐部是一家位于意大利都灵的足球俱乐部。",
    "北京大学": "北京大学，简称北大，是一所位于北京的大学。",
    "斑马军团": "斑马军团可以指：\n尤文图斯足球俱乐部，意大利的球队\n一个没有条目的球队",
    "浙江省城市列表": "本列表收录浙江省的城市。",
}
ENTITY_COUNT = len(_LEADS) - 2  # without the disambiguation page and the list
ARTICLES = [
    {
        "id": str(number),
        "url": f"https://zh.wikipedia.org/wiki?curid={number}",
        "title": title,
        "text": f"{title}\n\n{lead}{_BODY}",
    }
    for number, (title, lead) in enumerate(_LEADS.items(), 1)
]


def encode_json_lines(articles=ARTICLES):
    return "".join(json.dumps(article, ensure_ascii=False) + "\n" for article in articles).encode()


def encode_parquet(articles=ARTICLES):
    import pyarrow as pa
    from pyarrow.parquet import write_table

    stream = pa.BufferOutputStream()
    write_table(pa.Table.from_pylist(articles), stream, compression="none")
    return stream.getvalue().to_pybytes()


def write_mirror(directory, name="zhwiki"):
    """Write every file of the snapshot `name` under the mirror `directory`. The first has `ARTICLES`."""
    for index, file_name in enumerate(SNAPSHOTS[name].file_names):
        path = directory / name / file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        encode = encode_parquet if path.suffix == ".parquet" else encode_json_lines
        path.write_bytes(encode(ARTICLES[-1:] if index else ARTICLES))


def redirect_snapshot(monkeypatch, name, base_url, file_names):
    monkeypatch.setitem(SNAPSHOTS, name, replace(SNAPSHOTS[name], base_url=base_url, file_names=tuple(file_names)))
