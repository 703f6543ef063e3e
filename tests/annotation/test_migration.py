"""`project-1*.sqlite` were written by kgner 0.1, and `project-2.sqlite` by kgner 0.2."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from annotating import get_label_ids, get_spans
from helpers import ROOT, triples
from kgner import Fact, InputError, StorageError, load_data
from kgner.annotation import facts, history, label_merging, labels, queues, suggestions, team
from kgner.annotation.project import Project
from kgner.data.formats.project import read_project


def copy_stored_project(name, tmp_path):
    return Project(shutil.copy(ROOT / "tests" / "stored" / f"{name}.sqlite", tmp_path / "p.sqlite"))


def dump_database(path):
    with closing(sqlite3.connect(path)) as db:
        return [*db.execute("PRAGMA user_version"), *db.iterdump()]


def test_a_project_of_version_1_opens_whole(tmp_path):
    project = copy_stored_project("project-1", tmp_path)
    first, second = project.get_sentences([1, 2])
    assert (first.text, first.annotation.status, first.annotation.flagged, first.annotation.note) == (
        "𠮷田在杭州",
        "done",
        True,
        "再看看",
    )
    assert get_spans(project) == {("𠮷田", "人名", "made"), ("杭州", "LOC", "accepted")}
    assert (second.annotation.dismissed, project.title) == ({(2, 3)}, "第一版")
    assert [item[1:4] for item in labels.list_labels(project)] == [("LOC", "#009E73", "1"), ("人名", "#123456", "r")]
    assert facts.list_facts(project) == [Fact("𠮷田", "类别", "人物")]
    with closing(sqlite3.connect(project.path)) as db:
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        db.execute("PRAGMA user_version = 4")
    with pytest.raises(StorageError, match="a newer kgner"):
        project.list_finished_docs()


def test_a_long_text_becomes_sentences_and_loses_nothing(tmp_path, taggers):
    project = copy_stored_project("project-1-article", tmp_path)
    article, song = project.list_finished_docs()
    expected = [("李明", "人名"), ("杭州", "LOC"), ("杭州大学", "ORG"), ("李明", "人名"), ("荣耀！之路", "WORK")]
    assert triples(article) == expected and project.list_finished_docs("dev") == [song]
    assert team.count_progress(project) == {"todo": 1, "done": 23, "skipped": 1, "flagged": 1}
    first, second, third = project.get_sentences([1, 2, 3])
    assert (first.annotation.note, second.annotation.dismissed, project.get_setting("nested")) == (
        "长文",
        {(0, 4)},
        "1",
    )
    named_tagger = suggestions.NamedTagger(project.get_setting("model"), taggers["bert"])
    assert suggestions.get_suggestions(project, named_tagger, [third]) == [
        ([(5, 7, get_label_ids(project)["人名"], 0.8)], False)
    ]
    assert labels.ProjectLabelResolver(project)["GPE"] is None
    assert [fact.head for fact in facts.list_evaluation_facts(project)] == ["李明"] and len(
        facts.list_facts(project)
    ) == 2
    assert [item.text for item in project.get_sentences(queues.build_queue(project))] == ["还没看过"]


@pytest.mark.slow
@pytest.mark.parametrize("statement", ["CREATE TABLE history", "INSERT INTO spans", "DROP TABLE old_facts"])
def test_a_kill_midway_leaves_the_old_project(tmp_path, statement):
    project = copy_stored_project("project-1-article", tmp_path)
    before = dump_database(project.path)
    code = (
        "import os, pathlib, sqlite3, sys; from kgner.annotation.project import Project\n"
        "def connect(*given, real=sqlite3.connect, **named):\n"
        "    db = real(*given, **named); db.execute('PRAGMA cache_size = 1')\n"
        "    db.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), 9)); return db\n"
        "sqlite3.connect = connect; Project(pathlib.Path(sys.argv[1])).list_finished_docs()"
    )
    assert subprocess.run([sys.executable, "-c", code, project.path, statement]).returncode == -signal.SIGKILL
    assert dump_database(project.path) == before
    assert team.count_progress(project)["done"] == 23


def test_reading_a_project_as_data_does_not_modify_it(tmp_path):
    project = copy_stored_project("project-1-article", tmp_path)
    before = dump_database(project.path)
    dataset = read_project(project.path)
    assert dump_database(project.path) == before and "left out: 2" in dataset.notes[0]
    assert dataset.docs == project.list_finished_docs() == load_data(project.path).docs
    with closing(sqlite3.connect(tmp_path / "other.sqlite")) as db:
        db.execute("CREATE TABLE t (x)")
    with pytest.raises(InputError, match="no kgner project"):
        read_project(tmp_path / "other.sqlite")


@pytest.mark.parametrize("name", ["project-1", "project-1-article", "project-2"])
def test_the_data_reader_agrees_with_the_migration(tmp_path, name):
    project = copy_stored_project(name, tmp_path)
    assert read_project(project.path).entries == project.list_entries()


def test_a_project_of_version_2_opens_whole(tmp_path):
    project = copy_stored_project("project-2", tmp_path)
    assert list(map(triples, project.list_finished_docs())) == [[("李明", "PER"), ("杭州", "LOC")]]
    assert team.count_progress(project) == {"todo": 1, "done": 1, "skipped": 0, "disputed": 1, "flagged": 0}
    assert project.get_sentence(1).other_annotations["ann"].note == "再看看"
    assert (
        labels.get_label(project, get_label_ids(project)["ORG"]).guideline == "含学校"
        and len(facts.list_facts(project)) == 1
    )
    assert {"event": "label_merged", "old": "GPE", "new": "LOC"} in [
        entry.details for entry in history.list_history(project, 5)
    ]
    assert label_merging.find_undoable_merge(project) is None


def test_the_lookup_keys_of_version_2_are_recomputed(tmp_path):
    project = copy_stored_project("project-2", tmp_path)
    with closing(sqlite3.connect(project.path)) as db, db:
        db.execute("INSERT INTO facts VALUES ('杭\u2f26', '杭\u2f26', '类别', '地名', 0, '')")  # a Kangxi radical
    facts.delete_fact(project, "杭\u2f26")
    assert [fact.head for fact in facts.list_facts(project)] == ["李明"]
