from annotating import create_project
from kgner_demo.pages.pre_annotator import PRE_ANNOTATION_JOB


def test_pre_annotation_runs_as_a_detached_job(call, workspace, tiny):
    project = create_project(workspace, "p", "李明在杭州", "王芳去成都", model=tiny["kgner"])
    state = {"project": "p", "project_id": project.get_setting("id")}
    assert "problem" not in call("annotate", "pre_annotate", state)
    if job := workspace.jobs.get_detached((PRE_ANNOTATION_JOB, project.path)):  # the page removes a finished job
        assert job.end_event.wait(120) and job.error is None
    records = call("annotate", "sentences", state, where={"key": "p", "id": state["project_id"]}, ids=[1, 2])["result"]
    assert [record["isCurrent"] for record in records] == [True, True]
    assert "problem" not in call("annotate", "stop_pre_annotation", state)
