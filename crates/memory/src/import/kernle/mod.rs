//! Kernle's database, with the checkpoints beside it, and its two JSON exports.

mod record;

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use record::{Source, TABLES};
use rusqlite::{Connection, types::ValueRef};
use serde_json::{Map, Value as Json};

use super::{
    Place,
    importer::{Importer, Lifetime},
    read_file,
};
use crate::{Error, Result};

/// How the names of Kernle's internal tables start. These hold nothing that a user would miss.
const INTERNAL_TABLE_PREFIXES: [&str; 9] = [
    "schema_",
    "sqlite_",
    "sync_",
    "vec_",
    "embedding_",
    "health_check",
    "stack_settings",
    "processing_config",
    "raw_fts",
];
const EXPORT_LACKS: &str = "a Kernle export has no privacy fields, strength, epochs or summaries, and lists forgotten and \
                            private notes unmarked; import memories.db to get those";

/// Each table's name and rows.
type Tables = Vec<(String, Vec<Json>)>;

/// The SQLite database that `path` is, or that Kernle keeps in it.
pub(super) fn database_at(path: &Path) -> Option<PathBuf> {
    let is_sqlite = |file: &PathBuf| {
        let mut start = [0; 16];
        file.is_file()
            && File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *b"SQLite format 3\0"
    };
    [path.to_owned(), path.join("memories.db")].into_iter().find(is_sqlite)
}

/// Whether a file with this `start` is one JSON document, as an export is, and not JSON Lines.
pub(super) fn may_be_export(start: &str) -> bool {
    let start = start.trim_start().to_lowercase();
    let is_pretty_printed = start.lines().next().is_some_and(|first| first.trim_end() == "{");
    let has_export_keys = start.contains("\"stack_id\"") && start.contains("\"exported_at\"");
    is_pretty_printed || (start.starts_with('{') && has_export_keys)
}

/// Every row of `table`, as a JSON object.
fn rows(db: &Connection, table: &str) -> rusqlite::Result<Vec<Json>> {
    let mut select = db.prepare(&format!("SELECT * FROM \"{}\"", table.replace('"', "\"\"")))?;
    let names: Vec<_> = select.column_names().map(str::to_owned).collect();
    let read_row = |row: &rusqlite::Row| {
        let mut columns = Map::new();
        for (index, name) in names.iter().enumerate() {
            let json = match row.get_ref(index)? {
                ValueRef::Null => Json::Null,
                ValueRef::Integer(number) => number.into(),
                ValueRef::Real(number) => number.into(),
                ValueRef::Text(text) | ValueRef::Blob(text) => String::from_utf8_lossy(text).into(),
            };
            columns.insert(name.clone(), json);
        }
        Ok(Json::Object(columns))
    };
    select.query_map([], read_row)?.collect()
}

/// Reads all but the internal tables of `database`. `None` means that it is not Kernle's.
fn user_tables(database: &Path) -> rusqlite::Result<Option<Tables>> {
    let db = Connection::open(database)?;
    let mut select = db.prepare(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'",
    )?;
    let mut names =
        select.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<Vec<String>>>()?;
    names.retain(|name| !INTERNAL_TABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
    let has_table = |table: &str| names.iter().any(|name| name == table);
    if !has_table("beliefs") || !has_table("raw_entries") {
        return Ok(None);
    }
    let mut tables = Tables::new();
    for name in names {
        let rows = rows(&db, &name)?;
        tables.push((name, rows));
    }
    Ok(Some(tables))
}

/// Reads the tables from a copy of `database` that is made in `scratch`, since even a reader of a
/// database in WAL mode writes files beside it.
fn tables_of_copy(database: &Path, scratch: &Path) -> Result<Tables> {
    let copy = tempfile::tempdir_in(scratch).map_err(meshnode_store::Error::at(scratch))?;
    for suffix in ["", "-wal"] {
        let mut file = database.as_os_str().to_owned();
        file.push(suffix);
        if Path::new(&file).exists() {
            let copied = File::create(copy.path().join(format!("db{suffix}")))
                .and_then(|mut to| std::io::copy(&mut File::open(&file)?, &mut to));
            copied.map_err(meshnode_store::Error::at(file.as_ref()))?;
        }
    }
    let why = match user_tables(&copy.path().join("db")) {
        Ok(Some(tables)) => return Ok(tables),
        Ok(None) => "is a database, but not Kernle's".to_owned(),
        Err(why) => format!("cannot be read: {why}"),
    };
    Err(Error::NotImportable(format!("{} {why}", database.display())))
}

/// The JSON files in the folder `checkpoints` beside `database`, in order.
fn checkpoint_files(database: &Path) -> BTreeSet<PathBuf> {
    let Ok(entries) = fs::read_dir(database.with_file_name("checkpoints")) else {
        return BTreeSet::new();
    };
    let files = entries.flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "json")).collect()
}

/// Imports `database` and its checkpoints. A temporary copy of it is made in `scratch`.
pub(super) fn read_database(
    importer: &mut Importer,
    database: &Path,
    scratch: &Path,
) -> Result<()> {
    let mut tables = tables_of_copy(database, scratch)?;
    for file in checkpoint_files(database) {
        match read_file(&file).and_then(|text| Ok(serde_json::from_str(&text)?)) {
            Ok(checkpoints) => tables.push(("checkpoint".to_owned(), as_rows(checkpoints))),
            Err(why) => importer.skip(Place::Record(file.display().to_string()), why),
        }
    }
    read_tables(importer, tables, None, Lifetime::Foreign)
}

/// Reads a list as rows, and an object as one row.
fn as_rows(json: Json) -> Vec<Json> {
    match json {
        Json::Array(rows) => rows,
        Json::Object(ref fields) if !fields.is_empty() => vec![json],
        _ => Vec::new(),
    }
}

/// Imports the `text` of a JSON export.
pub(super) fn read_export(importer: &mut Importer, text: &str) -> Result<()> {
    let export: Map<String, Json> = serde_json::from_str(text).map_err(|why| {
        Error::NotImportable(format!("this is neither JSON Lines nor a whole Kernle export: {why}"))
    })?;
    let export: Map<_, _> =
        export.into_iter().map(|(name, json)| (name.to_lowercase(), json)).collect();
    if !export.contains_key("exported_at") {
        let why = "this is one JSON document, and not a Kernle export; JSON Lines has a record on \
                   each line, and SKCapstone is imported by its folder";
        return Err(Error::NotImportable(why.into()));
    }
    let stack = export.get("stack_id").and_then(Json::as_str).map(str::to_owned);
    importer.report().not_carried.insert(EXPORT_LACKS.to_owned());
    let tables = export.into_iter().map(|(name, json)| (name, as_rows(json))).collect();
    read_tables(importer, tables, stack.as_deref(), Lifetime::Partial)
}

/// Imports the tables that hold memories, and reports the other tables.
fn read_tables(
    importer: &mut Importer,
    mut tables: Tables,
    default_stack: Option<&str>,
    lifetime: Lifetime,
) -> Result<()> {
    importer.set_trigger("Kernle import");
    let rows = tables.iter().flat_map(|(_, rows)| rows);
    let ids = rows.filter_map(|row| row["id"].as_str().map(str::to_owned)).collect();
    let source = Source { default_stack, lifetime, ids };
    // `TABLES` is in such an order that what is referred to is written first.
    for table in TABLES {
        for (name, rows) in tables.extract_if(.., |(name, _)| table.names.contains(&name.as_str()))
        {
            for row in rows {
                record::read(importer, &source, table, &name, row)?;
            }
        }
    }
    for (name, rows) in tables.into_iter().filter(|(_, rows)| !rows.is_empty()) {
        importer.report().not_carried.insert(format!("{name} ({}): not memories", rows.len()));
    }
    Ok(())
}
