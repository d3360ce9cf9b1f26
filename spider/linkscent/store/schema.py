"""The database format, for both kinds. A released step never changes: a new format is a new step in MIGRATIONS."""

APPLICATION_ID = int.from_bytes(b"LkSc")
LATEST_CRAWL = "SELECT id FROM crawls WHERE scoring IS NOT NULL ORDER BY run DESC LIMIT 1"  # the frontier is its


class SqliteOnly(str):
    """A statement that PostgreSQL skips."""


class PostgresOnly(str):
    """A statement that SQLite skips."""


_FORMAT_3 = (
    """CREATE TABLE pages (
        id INTEGER PRIMARY KEY,
        url TEXT NOT NULL UNIQUE,
        source TEXT,                  -- the file or folder it was indexed from; NULL if it was crawled
        file TEXT NOT NULL,           -- its own file's URL, if it had one
        digest TEXT NOT NULL,
        stored_at REAL NOT NULL,
        content_type TEXT NOT NULL,
        title TEXT NOT NULL,
        outline TEXT NOT NULL,        -- JSON: headings, aliases and blocks of code
        text TEXT NOT NULL,
        body BLOB NOT NULL,           -- as received, zlib-compressed
        headers TEXT NOT NULL DEFAULT '[]',     -- JSON: the KEPT_HEADERS of its response
        canonical TEXT NOT NULL DEFAULT ''
    )""",
    """CREATE TABLE links (
        page INTEGER NOT NULL REFERENCES pages ON DELETE CASCADE,
        position INTEGER NOT NULL,
        url TEXT NOT NULL,
        fragment TEXT NOT NULL,
        anchor TEXT NOT NULL,
        start INTEGER,                -- offset in the page's text; NULL in boilerplate
        PRIMARY KEY (page, position)
    ) WITHOUT ROWID""",
    """CREATE TABLE frontier (
        id INTEGER PRIMARY KEY,
        url TEXT NOT NULL UNIQUE,
        origin TEXT NOT NULL,
        state TEXT NOT NULL DEFAULT 'queued',   -- see State in frontier.py
        priority REAL NOT NULL,
        parts BLOB NOT NULL,
        parent TEXT,
        anchor TEXT NOT NULL,
        depth INTEGER NOT NULL,
        redirects INTEGER NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 0,
        note TEXT NOT NULL DEFAULT '',          -- why it gave no page
        redirect TEXT,
        score REAL,                             -- these four are the relevance of its page
        page_topic REAL,
        page_words REAL,
        page_meaning REAL,
        reward REAL,                            -- what its request was worth
        clue BLOB NOT NULL,                     -- its link features, worked out afresh if their layout changes
        key TEXT,                               -- its `url_key`; NULL if that is the URL itself
        spelling TEXT NOT NULL DEFAULT '',
        sitemap BOOLEAN NOT NULL DEFAULT FALSE
    )""",
    "CREATE INDEX frontier_queue ON frontier (origin, priority DESC, id) WHERE state = 'queued'",
    "CREATE INDEX frontier_best ON frontier (priority DESC) WHERE state = 'queued'",
    """CREATE TABLE lessons (         -- the features of the crawl's latest pages
        number INTEGER PRIMARY KEY,
        url TEXT NOT NULL,
        content BLOB NOT NULL
    )""",
    """CREATE TABLE origins (         -- those with queued URLs
        origin TEXT PRIMARY KEY,
        host TEXT NOT NULL,
        priority REAL NOT NULL,       -- of its best URL
        best INTEGER NOT NULL
    )""",
    "CREATE INDEX origins_queue ON origins (priority DESC, best)",
    """CREATE TABLE crawls (
        id INTEGER PRIMARY KEY,
        key TEXT NOT NULL UNIQUE,     -- the phrase, in lower case
        phrase TEXT NOT NULL,
        scoring TEXT,                 -- JSON, only on the crawl that the frontier is scored for
        counted_after INTEGER NOT NULL DEFAULT 0,   -- the last request before its latest refresh
        refreshing BOOLEAN NOT NULL DEFAULT FALSE
    )""",
    """CREATE TABLE requests (
        id INTEGER PRIMARY KEY,
        crawl INTEGER NOT NULL REFERENCES crawls,
        url TEXT NOT NULL,
        sent_at REAL NOT NULL,
        ended_at REAL,
        result TEXT NOT NULL,
        status INTEGER,
        detail TEXT NOT NULL DEFAULT ''
    )""",
    "CREATE INDEX requests_by_url ON requests (url)",
    """CREATE TABLE waits (           -- so that running again doesn't cut a delay or a Retry-After short
        origin TEXT PRIMARY KEY,
        until REAL NOT NULL,
        cause TEXT NOT NULL           -- empty for a delay
    )""",
    """CREATE TABLE model_files (
        model TEXT NOT NULL,          -- see models.py. All but 'factors' and 'absences' can be learned again.
        name TEXT NOT NULL,
        content BLOB NOT NULL,
        PRIMARY KEY (model, name)
    )""",
    """CREATE TABLE rejections (      -- links that the user turned down
        file TEXT NOT NULL,           -- empty for every file
        anchor TEXT NOT NULL,         -- empty for any anchor
        url TEXT NOT NULL,
        PRIMARY KEY (file, anchor, url)
    )""",
    "CREATE INDEX frontier_keys ON frontier (key) WHERE key IS NOT NULL",
    "CREATE INDEX frontier_sitemaps ON frontier (priority DESC) WHERE sitemap",
    """CREATE TABLE inbox (           -- bodies that await the parser
        request INTEGER PRIMARY KEY,
        status INTEGER,
        url TEXT NOT NULL,
        content_type TEXT NOT NULL,
        headers TEXT NOT NULL,
        body BLOB NOT NULL
    )""",
    """CREATE TABLE robots (
        origin TEXT PRIMARY KEY,
        read_at REAL NOT NULL,
        refusal TEXT NOT NULL,        -- why nothing at all may be fetched
        sitemaps TEXT NOT NULL,       -- JSON
        body BLOB NOT NULL            -- zlib-compressed
    )""",
    """CREATE TABLE listings (        -- sitemaps and noindex pages
        url TEXT PRIMARY KEY,
        links BLOB NOT NULL           -- zlib-compressed JSON: pairs of URL and anchor
    )""",
    """CREATE TABLE feedback (
        number INTEGER PRIMARY KEY AUTOINCREMENT,   -- never reused, so that a repeated undo hits nothing else
        kind TEXT NOT NULL,
        url TEXT NOT NULL,            -- for question-answer pairs, the name of their file
        other TEXT NOT NULL,          -- the second page of two
        about TEXT NOT NULL,          -- the phrase or query that a page is good or bad for; empty for any
        pairs TEXT NOT NULL           -- JSON
    )""",
    # Made again with the 'collection' in model_files, whose rows are its rowids. It is given stems.
    SqliteOnly("""CREATE VIRTUAL TABLE page_words USING fts5(
        title, text, content = '', tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M* Co'"
    )"""),
    PostgresOnly("""CREATE TABLE hosts (
        host TEXT PRIMARY KEY,
        ready_at REAL NOT NULL DEFAULT 0,
        gap REAL NOT NULL DEFAULT 0,  -- its Crawl-delay, for workers that have yet to read it
        token TEXT,                   -- of its lease
        leased_at REAL,
        url TEXT,                     -- that is being requested
        requests INTEGER NOT NULL DEFAULT 0
    )"""),
    PostgresOnly("CREATE INDEX hosts_resting ON hosts (ready_at)"),
    PostgresOnly("CREATE INDEX hosts_leased ON hosts (host) WHERE token IS NOT NULL"),
    PostgresOnly("""CREATE TABLE budgets (  -- one row, for the crawl that the workers are at
        crawl INTEGER NOT NULL,
        spent INTEGER NOT NULL,
        refit INTEGER NOT NULL DEFAULT 0   -- the latest version of its model that a worker has undertaken to fit
    )"""),
    PostgresOnly("CREATE INDEX frontier_open ON frontier (state) WHERE state IN ('leased', 'fetched')"),
)

_FORMAT_4 = (
    "ALTER TABLE crawls ADD settings TEXT",  # JSON: those of its latest run, without secrets
    "ALTER TABLE crawls ADD run INTEGER NOT NULL DEFAULT 0",  # highest for the crawl that ran last
    # From here on each crawl keeps its `scoring`, and `run` tells whose scores the frontier has.
    "UPDATE crawls SET run = 1 WHERE scoring IS NOT NULL",
    "ALTER TABLE crawls ADD began_at REAL",  # these three are of its latest run
    "ALTER TABLE crawls ADD state TEXT NOT NULL DEFAULT 'unknown'",  # a RunState
    "ALTER TABLE crawls ADD ending TEXT NOT NULL DEFAULT '{}'",  # JSON: its stop, problems and forecast, or its error
    """CREATE TABLE kept_scores (     -- as the frontier had them when another crawl took it over
        crawl INTEGER NOT NULL REFERENCES crawls,
        url TEXT NOT NULL,
        digest TEXT NOT NULL,         -- of the page that was scored
        score REAL NOT NULL,
        page_topic REAL,
        page_words REAL,
        page_meaning REAL,
        score_explanation TEXT,
        parts BLOB NOT NULL,
        link_features BLOB NOT NULL,
        PRIMARY KEY (crawl, url)
    )""",
    "ALTER TABLE inbox RENAME TO parse_queue",
    "ALTER TABLE parse_queue ADD result TEXT NOT NULL DEFAULT 'page'",
    "ALTER TABLE parse_queue ADD detail TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE lessons RENAME TO page_features",
    "DELETE FROM page_features",  # now kept for every page, compressed, and worked out afresh by the next run
    "ALTER TABLE frontier ADD score_explanation TEXT",  # JSON, from when all pages were last scored together
    "ALTER TABLE frontier RENAME COLUMN clue TO link_features",
    # A RequestKind. Format 3 told the kinds apart by the size of the priority.
    "ALTER TABLE frontier ADD kind INTEGER NOT NULL DEFAULT 1",
    """UPDATE frontier SET
        kind = CASE WHEN priority < 0 THEN 0 WHEN priority >= 1e13 THEN 5 WHEN priority = 1e12 THEN 4
            WHEN priority > 9e11 THEN 3 WHEN sitemap THEN 2 ELSE 4 END,
        priority = CASE WHEN abs(abs(priority) - 1e12) > 1e11 THEN 0
            WHEN priority < 0 THEN priority + 1e12 ELSE priority - 1e12 END
    WHERE abs(priority) > 1e10""",
    "DROP INDEX frontier_queue",
    "CREATE INDEX frontier_queue ON frontier (origin, kind DESC, priority DESC, id) WHERE state = 'queued'",
    "ALTER TABLE origins ADD kind INTEGER NOT NULL DEFAULT 1",
    """UPDATE origins SET (kind, priority) = (SELECT kind, priority FROM frontier WHERE id = origins.best)
    WHERE best IN (SELECT id FROM frontier)""",
    "DROP INDEX origins_queue",
    "CREATE INDEX origins_queue ON origins (kind DESC, priority DESC, best)",
    """CREATE TABLE gone_pages (      -- last good copies
        url TEXT PRIMARY KEY,
        gone_at REAL NOT NULL,
        crawl INTEGER,                -- that the score is for
        score REAL,
        stored_at REAL NOT NULL,
        content_type TEXT NOT NULL,
        headers TEXT NOT NULL,
        title TEXT NOT NULL,
        text TEXT NOT NULL,
        body BLOB NOT NULL
    )""",
    """CREATE TABLE outages (
        origin TEXT PRIMARY KEY,
        since REAL NOT NULL
    )""",
    """CREATE TABLE outage_urls (     -- whose answers were settled before the outage was known
        url TEXT PRIMARY KEY,
        note TEXT NOT NULL
    )""",
    "UPDATE rejections SET anchor = replace(anchor, '  ', ' ')",  # format 3 had two spaces before a lone accent
    "ALTER TABLE pages ADD content_digest TEXT",  # NULL for a page that format 3 stored
    "ALTER TABLE pages ADD same_since REAL",  # when its content was first stored, if that was in an earlier copy
    """CREATE TABLE result_log (
        number INTEGER PRIMARY KEY,
        logged_at TEXT NOT NULL,      -- ISO 8601 in UTC; empty in an entry that stands for an unknown past
        differences TEXT NOT NULL     -- JSON
    )""",
    "INSERT INTO result_log SELECT 1, '', '{}' WHERE EXISTS (SELECT 1 FROM pages UNION ALL SELECT 1 FROM requests)",
)

# The statements that lead to each format. The first makes the oldest that was released.
MIGRATIONS: dict[int, tuple[str, ...]] = {3: _FORMAT_3, 4: _FORMAT_4}


def steps_after(version: int) -> dict[int, tuple[str, ...]]:
    """Version 0 is an empty database."""
    return {number: statements for number, statements in MIGRATIONS.items() if number > version}
