"""Maps the header of a graph or term table to the columns of the head, the relation, the tail and the id."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from kgner.data.formats.mentions import normalize_key

# Patterns of column names, in order of precedence. A label column is the tail, or the relation if there is a tail.
_HEAD_NAMES = ("head|headentity|subject|subj|h|s|头|头实体|主语|主体",
               "entity|entityname|word|term|name|keyword|pattern|mention",
               r"实体|词|词语|词条|术语|关键词|名字|\w{0,4}名称", "text")  # fmt: skip
_RELATION_NAMES = ("relation|relationship|relationtype|rel|predicate|pred|r|p|关系|关系类型|关系名称|谓语|谓词",
                   "attributename|propertyname|property|prop|edge|key|属性名|属性名称|属性",
                   "attribute|attr")  # fmt: skip
_TAIL_NAMES = ("tail|tailentity|object|obj|t|o|尾|尾实体|宾语|客体",
               "value|attributevalue|propertyvalue|值|属性值|取值", "attribute")  # fmt: skip
_POS_NAMES = "pos|词性"
_LABEL_NAMES = ("type|label|category|class|kind|tag|entitytype|类型|类别|种类|分类|标签|实体类型|实体类别|是什么",
                _POS_NAMES)  # fmt: skip
_ID_NAMES = (
    "id|(entity|term|head|subject|concept|node|kb|wikidata)id|qid|cui|实体id",
    "uri|iri|code|编号|编码|代码|序号",
)
# An edge's endpoints count only as a pair: a `source` column alone is a fact's provenance.
_START_NAMES = "(source|src|from|start|head)(id)?|entity1|node1|实体1|节点1|起点|起始节点"
_END_NAMES = "(target|dst|to|end|tail)(id)?|entity2|node2|实体2|节点2|终点|终止节点|目标节点"
_COUNT_NAMES = re.compile("count|freq|frequency|weight|score|df|idf|词频|频次|频率|次数|权重")
_NEO4J_IMPORT_FIELD = re.compile(r"(\w*):(\w+)(\[\]|\(.*\))?")  # name:string, :START_ID(Firm)
_CYPHER_PROPERTY = re.compile(r"(\w+)\.(\w+)")  # n.name
_CYPHER_FUNCTIONS = {"type": "relation", "labels": "label", "id": "id", "elementid": "id"}


class GraphColumns(NamedTuple):
    """Column indices. `fact` has head, relation and tail; or term and label; or only the term."""

    fact: tuple[int, ...]
    id: int | None = None
    has_pos_tags: bool = False  # the label column holds parts of speech
    has_node_ids: bool = False  # the head column is named as an id, like Neo4j's :START_ID


def _translate_sparql_header(keys: list[str], has_iris: bool) -> list[str] | None:
    """In SPARQL results, `item` holds an IRI and `itemLabel` its name. Return None for any other header."""
    variables = [key.removesuffix("label") for key in keys if re.fullmatch(r"\w+label", key)]
    paired_variables = [variable for variable in variables if variable in keys]
    # Without IRIs, `head,headLabel` is a name and its entity type.
    if not ("item" in variables or (has_iris and paired_variables) or len(variables) == len(keys) > 1):
        return None
    subject = "item" if "item" in variables else (paired_variables or variables)[0]
    names = {variable: f"{variable} iri" for variable in variables}
    for variable in variables:
        is_known = re.fullmatch("|".join((*_RELATION_NAMES, *_TAIL_NAMES)), variable)
        names[f"{variable}label"] = variable if is_known else "label"
    names |= {subject: "id", f"{subject}label": "head"}
    return [names.get(key, key) for key in keys]


def _translate_neo4j_header(header: Sequence[str]) -> list[str]:
    """Normalize column names, translating Neo4j's import fields and Cypher expressions."""
    names: list[str] = []
    for name in header:
        if match := _NEO4J_IMPORT_FIELD.fullmatch(name):
            is_role = match[2].isupper() and not (match[2] == "ID" and match[1].lower() == "name")
            name = match[2] if is_role or not match[1] else match[1]
        elif match := re.fullmatch(r"(\w+)\(\w+\)(\[0\])?", name):
            name = _CYPHER_FUNCTIONS.get(match[1].lower(), name)
        elif match := _CYPHER_PROPERTY.fullmatch(name):
            is_name = match[2].lower() in ("name", "title", "名称")
            name = match[2] if not is_name else "relation" if match[1] == "r" else "tail" if "head" in names else "head"
        names.append(normalize_key(name))
    return names


def find_columns(header: Sequence[str], term_only: bool = False, has_iris: bool = False) -> GraphColumns | None:
    """Return the columns that `header` names, or None if it is not a header.

    Args:
        header: A row's cells, or a JSON record's keys.
        term_only: Require only the head column.
        has_iris: The table holds IRIs, as SPARQL results do.
    """
    return _match_header(tuple(header), term_only, has_iris)


@lru_cache(64)  # JSON records repeat their keys
def _match_header(header: tuple[str, ...], term_only: bool, has_iris: bool) -> GraphColumns | None:
    keys = [normalize_key(name).removeprefix("?") for name in header]
    names = _translate_sparql_header(keys, has_iris) or _translate_neo4j_header([name.lstrip("?") for name in header])
    unmatched = dict(enumerate(names))

    def pop_column(*patterns: str) -> int | None:
        matches = (index for pattern in patterns for index, name in unmatched.items() if re.fullmatch(pattern, name))
        if (column := next(matches, None)) is not None:
            del unmatched[column]
        return column

    is_edge_list = all(any(re.fullmatch(pattern, name) for name in names) for pattern in (_START_NAMES, _END_NAMES))
    relation = pop_column(*_RELATION_NAMES)
    tail = pop_column(_TAIL_NAMES[0], _END_NAMES) if is_edge_list else pop_column(*_TAIL_NAMES)
    head = pop_column(_HEAD_NAMES[0], _START_NAMES) if is_edge_list else pop_column(*_HEAD_NAMES)
    id_column = pop_column(*_ID_NAMES)
    if term_only:
        return None if head is None else GraphColumns((head,), id_column, has_node_ids=names[head].endswith("id"))
    if (
        tail is None
        and relation is not None
        and head is not None
        and (len(unmatched) == 1 or relation + 1 in unmatched)
    ):
        tail = relation + 1 if relation + 1 in unmatched else min(unmatched)
    if tail is None:
        tail = pop_column(*_LABEL_NAMES)
    elif relation is None:
        relation = pop_column(*_LABEL_NAMES)
        if relation is None and head is not None and tail == head + 2:
            relation = head + 1
    if head is None and tail is not None and len(unmatched) == 1 and (relation is not None or id_column is not None):
        head = min(unmatched)
    if head is None or tail is None:
        return None
    fact_columns = tuple(index for index in (head, relation, tail) if index is not None)
    return GraphColumns(
        fact_columns, id_column, bool(re.fullmatch(_POS_NAMES, names[tail])), names[head].endswith("id")
    )


def complete_header(sample: Sequence[Sequence[str]]) -> list[str]:
    """Return standard names for a first row that identifies only one column, such as 药品,类别; otherwise []."""
    names = list(map(normalize_key, sample[0])) if sample else []
    pattern = "关系|relation" if len(names) == 3 else _LABEL_NAMES[0]
    known = [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
    if len(names) not in (2, 3) or len(known) != 1 or any(sample[0][known[0]] in cells for cells in sample[1:]):
        return []
    header = ["head", "tail"] if len(names) == 3 else ["term"]
    header.insert(known[0], "relation" if len(names) == 3 else "label")
    return header if len(sample) > 1 else []


def has_unknown_header(sample: Sequence[Sequence[str]]) -> bool:
    """Return whether the first row names a count column, or is all ASCII above rows that have no ASCII cell."""
    if len(sample) < 2 or len(sample[0]) != len(sample[1]) or len(sample[0]) == 1:
        return False
    if _COUNT_NAMES.fullmatch(normalize_key(sample[0][-1])):
        return True
    return all(map(str.isascii, sample[0])) and not any(cell.isascii() for cells in sample[1:] for cell in cells)
