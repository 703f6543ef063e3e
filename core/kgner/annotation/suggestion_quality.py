"""The F1 of the suggestions over the course of a project."""

from typing import NamedTuple

from kgner.annotation.project import Project


class QualityPoint(NamedTuple):
    sentence_count: int  # finished in the editor so far
    f1: float  # of the suggestions in the latest window of sentences, against the finished annotations


def compute_quality_curve(project: Project, point_count: int = 12, max_sentences: int = 5000) -> list[QualityPoint]:
    """Score the latest `max_sentences` in windows. A suggestion is correct if it was accepted unchanged.

    A window in which nothing was suggested has no point.
    """
    count_sql = "SELECT count(*) FROM spans WHERE (sentence, person) = (answers.sentence, answers.person) AND origin ="
    query = (
        f"SELECT ({count_sql} 'accepted'), ({count_sql} 'made') + json_array_length(dismissed), "
        "EXISTS (SELECT 1 FROM opinions WHERE opinions.sentence = answers.sentence AND entities != '[]') "
        "FROM answers WHERE finished ORDER BY finished DESC LIMIT ?"
    )
    with project.open_transaction() as db:
        rows = db.execute(query, [max_sentences]).fetchall()[::-1]
        earlier_count = db.execute("SELECT count(*) FROM answers WHERE finished").fetchone()[0] - len(rows)
    window_size = max(10, len(rows) // point_count // 10 * 10)
    points = []
    for end in range(window_size, len(rows) + 1, window_size):
        correct_count, error_count, predicted_count = map(sum, zip(*rows[end - window_size : end], strict=True))
        if correct_count or (error_count and predicted_count):
            points.append(QualityPoint(earlier_count + end, 200 * correct_count / (2 * correct_count + error_count)))
    return points
