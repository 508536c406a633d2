//! Copies a session's records out of the CLI's database. Only they show a subagent's steps and tokens.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use crate::host::Secrets;

/// Lines in the shape of the stream's, with the id of a subagent's parent. Ids rise with time.
const RECORDS: &str = "
    SELECT json_object('sessionID', session_id, 'parentID', parent_id, kind, json(data))
    FROM (SELECT id, id AS message_id, session_id, 'message' AS kind, data FROM message
          UNION ALL SELECT id, message_id, session_id, 'part', data FROM part) AS record
    JOIN session ON session.id = session_id
    WHERE kind = 'message' OR parent_id IS NOT NULL
    ORDER BY message_id, record.id";

/// Writes a line for each message, and for each part of a subagent's messages, without credentials.
pub(super) fn export(database: &Path, to: &Path, secrets: &Secrets) -> Result<(), Box<dyn Error>> {
    // To read the journal of a CLI that was killed, SQLite must be able to write.
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let (mut query, mut file) = (connection.prepare(RECORDS)?, BufWriter::new(File::create(to)?));
    for line in query.query_map([], |row| row.get::<_, String>(0))? {
        let line = line? + "\n";
        file.write_all(secrets.redact(line.as_bytes()).as_deref().unwrap_or(line.as_bytes()))?;
    }
    Ok(file.flush()?)
}
