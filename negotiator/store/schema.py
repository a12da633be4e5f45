"""The tables, as the steps that made them. A new version is one more step; old steps never change."""

APPLICATION_ID = 0x4E65676F  # "Nego"

MIGRATIONS: tuple[str, ...] = (
    """
    CREATE TABLE documents (name TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE clusters (cluster INTEGER PRIMARY KEY, ad TEXT NOT NULL);
    CREATE TABLE jobs (
        cluster INTEGER, proc INTEGER, differences TEXT NOT NULL, PRIMARY KEY (cluster, proc)
    );
    CREATE TABLE history (
        id INTEGER PRIMARY KEY,
        time INTEGER NOT NULL, cluster INTEGER NOT NULL, proc INTEGER NOT NULL, ad TEXT NOT NULL
    );
    CREATE INDEX history_by_time ON history (time);
    CREATE INDEX history_by_job ON history (cluster, proc);
    CREATE TABLE claims (slot TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, time INTEGER NOT NULL, body TEXT NOT NULL
    );
    CREATE INDEX events_by_time ON events (kind, time);
    """,
    """
    CREATE TABLE usage (
        hour INTEGER, who TEXT,
        cpu_seconds REAL, gpu_seconds REAL, memory_seconds REAL, weight_seconds REAL, due_weight_seconds REAL,
        lost_cpu_seconds REAL, lost_gpu_seconds REAL, evictions_suffered INTEGER, evictions_caused INTEGER,
        jobs_started INTEGER, wait_seconds REAL, longest_wait REAL,
        PRIMARY KEY (hour, who)
    ) WITHOUT ROWID;
    """,
    """
    ALTER TABLE history ADD COLUMN owner TEXT;
    ALTER TABLE history ADD COLUMN gang TEXT;
    UPDATE history SET (owner, gang) = (
        SELECT max(CASE WHEN name = 'owner' THEN text END), max(CASE WHEN name = 'gangname' THEN text END)
        FROM (
            SELECT lower(json_extract(value, '$[0]')) AS name, json_extract(value, '$[1]') AS text
            FROM json_each(history.ad, '$.attributes')
        )
    ) WHERE json_valid(ad);
    CREATE INDEX history_by_owner ON history (owner);
    CREATE INDEX history_by_gang ON history (gang) WHERE gang IS NOT NULL;
    """,
)
