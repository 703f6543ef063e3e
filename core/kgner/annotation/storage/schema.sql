CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A deleted or merged label keeps its row, since undo, the history and other tabs still refer to its id.
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    colour TEXT NOT NULL,
    hotkey TEXT NOT NULL,
    meaning TEXT NOT NULL DEFAULT '',
    guideline TEXT NOT NULL DEFAULT '',
    examples TEXT NOT NULL DEFAULT '',
    removed INTEGER NOT NULL DEFAULT 0,
    merged_into INTEGER REFERENCES labels
);
CREATE UNIQUE INDEX labels_by_name ON labels (name) WHERE NOT removed;

-- Maps a model's label, or a label's previous name, to a project label. NULL: ignore that name.
CREATE TABLE aliases (name TEXT PRIMARY KEY, label INTEGER REFERENCES labels);

CREATE TABLE documents (
    id INTEGER PRIMARY KEY,
    split TEXT NOT NULL CHECK (split IN ('train', 'dev', 'test')),
    fields TEXT NOT NULL, -- JSON: the imported record's other fields, such as id
    text TEXT NOT NULL
);

-- `state` and `gold` are derived from the table `answers`.
CREATE TABLE sentences (
    id INTEGER PRIMARY KEY,
    document INTEGER NOT NULL REFERENCES documents,
    start INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'todo' CHECK (state IN ('todo', 'done', 'skipped', 'disputed')),
    gold TEXT, -- the annotator whose annotation is the gold; NULL until the sentence is done
    text TEXT NOT NULL
);
CREATE INDEX sentences_by_document ON sentences (document);
CREATE INDEX sentences_by_state ON sentences (state);

CREATE TABLE assignments (
    document INTEGER NOT NULL REFERENCES documents,
    person TEXT NOT NULL,
    open INTEGER NOT NULL DEFAULT 1, -- 0 once the annotator is known to have no pending sentence in it
    PRIMARY KEY (document, person)
) WITHOUT ROWID;
CREATE INDEX assignments_by_person ON assignments (person, open);

-- One annotation per sentence and annotator. `person` is '' for a reviewer, and in a single-user project.
CREATE TABLE answers (
    sentence INTEGER NOT NULL REFERENCES sentences,
    person TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('todo', 'done', 'skipped')),
    flagged INTEGER NOT NULL,
    note TEXT NOT NULL,
    dismissed TEXT NOT NULL, -- JSON: [start, end] of each rejected suggestion
    finished INTEGER, -- the history id of the edit that first set the status to done
    PRIMARY KEY (sentence, person)
) WITHOUT ROWID;
CREATE INDEX answers_by_person ON answers (person, status);
CREATE INDEX answers_by_finish ON answers (finished) WHERE finished;
CREATE INDEX answers_flagged ON answers (person) WHERE flagged;

-- Offsets count from the start of the sentence.
CREATE TABLE spans (
    sentence INTEGER NOT NULL REFERENCES sentences,
    person TEXT NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    label INTEGER NOT NULL REFERENCES labels,
    origin TEXT NOT NULL CHECK (origin IN ('made', 'accepted', 'imported')),
    folded TEXT NOT NULL,
    PRIMARY KEY (sentence, person, start, stop, label)
) WITHOUT ROWID;
CREATE INDEX spans_by_label ON spans (label, person);
CREATE INDEX spans_by_string ON spans (substr(folded, 1, 4), person, folded, label, origin);

-- Normalized strings that were rejected and not relabeled.
CREATE TABLE refusals (
    sentence INTEGER NOT NULL REFERENCES sentences,
    person TEXT NOT NULL,
    folded TEXT NOT NULL,
    PRIMARY KEY (sentence, person, folded)
) WITHOUT ROWID;
CREATE INDEX refusals_by_string ON refusals (substr(folded, 1, 4), person);

-- Each version of each annotation, and project-level events (`sentence` is NULL).
CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    author TEXT NOT NULL,
    sentence INTEGER REFERENCES sentences,
    person TEXT,
    edit TEXT, -- the editor's idempotency key
    content TEXT NOT NULL -- JSON
);
CREATE INDEX history_by_sentence ON history (sentence);
CREATE UNIQUE INDEX history_by_edit ON history (edit) WHERE edit IS NOT NULL;

-- Model predictions. They are never exported or trained on.
CREATE TABLE opinions (
    sentence INTEGER NOT NULL REFERENCES sentences,
    model TEXT NOT NULL,
    person TEXT NOT NULL, -- the annotator whose labels the model received as facts
    basis TEXT NOT NULL, -- a fingerprint of the model and of the facts that it received
    entities TEXT NOT NULL, -- JSON: [start, end, the model's label, score] each
    doubt REAL NOT NULL, -- uncertainty: 1 minus the probability of the whole prediction
    PRIMARY KEY (sentence, model, person)
) WITHOUT ROWID;

-- Term list entries (`guess` = 1) and asserted facts (`guess` = 0).
CREATE TABLE facts (
    folded TEXT NOT NULL,
    head TEXT NOT NULL,
    relation TEXT NOT NULL,
    tail TEXT NOT NULL,
    guess INTEGER NOT NULL,
    split TEXT NOT NULL DEFAULT '', -- of the sentence from which it was made
    UNIQUE (folded, guess, relation, tail)
);
CREATE INDEX facts_by_kind ON facts (guess);
CREATE INDEX facts_by_string ON facts (substr(folded, 1, 4));

-- Each retraining in the background, with the dev F1 of the model in use and of the new one.
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY,
    basis TEXT NOT NULL, -- a fingerprint of the model that the user chose, the labels and the term list
    sentences INTEGER NOT NULL,
    old_f1 REAL,
    new_f1 REAL,
    problem TEXT NOT NULL DEFAULT ''
);
