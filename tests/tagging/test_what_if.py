from dataclasses import replace

from kgner import Fact
from kgner.model.backend import BackendWrapper
from kgner.tagging.what_if import EvidenceEdits, tag_with_edits

HANGZHOU = Fact("杭州", "类别", "城市")


def test_only_the_windows_that_an_edit_touches_run_again(taggers):
    forwarded = []

    class CountingBackend(BackendWrapper):
        def forward(self, inputs, options):
            forwarded.extend(inputs)
            return self.backend.forward(inputs, options)

    tagger = replace(taggers["kgner"], backend=CountingBackend(taggers["kgner"].backend))
    text = "李明在北京\n我在杭州\n今天真热"
    first = tag_with_edits(tagger, text, EvidenceEdits())
    second = tag_with_edits(tagger, text, EvidenceEdits().toggle_evidence(HANGZHOU, False), first)
    assert [window_input.window.start for window_input in forwarded] == [0, 6, 11, 6]
    assert (second.available_evidence[1], second.doc.readings[1].evidence) == ((HANGZHOU,), ())
    assert second.doc == tagger.tag(text, without=[HANGZHOU])


def test_an_added_passage_comes_first_and_what_it_pushes_out_is_listed(taggers):
    result = tag_with_edits(taggers["fusion"].using(k=1), "李明在杭州", EvidenceEdits().add_evidence("杭州很美"))
    retrieval = result.doc.readings[0].input.retrieval
    assert [passage.text for passage in retrieval.passages] == ["杭州很美"]
    assert {passage.text for passage in retrieval.dropped} == {"杭州是一座城市", "李明住在北京"}


def test_explaining_says_when_there_was_no_evidence_or_it_made_no_difference(taggers):
    tagger = taggers["kgner"]
    effects = tagger.explain(tagger.tag("王芳去成都的腾讯\n我在杭州"))
    assert [effect.outcome for effect in effects] == ["no_evidence"] * 3 + ["same"]
    assert "made no difference" in str(effects[-1])
