//! A few numbers for every memory, packed so that reading all of them takes a millisecond or two.
//!
//! A block holds the lines of 1,024 rows. Each line is the step from the row before, a mask of
//! the numbers that differ from that row's, and their differences, all as varints.

use std::collections::BTreeMap;

use meshnode_store::{Error, Result, Row};
use rusqlite::{Connection, OptionalExtension};
use unsigned_varint::{decode, encode};

const BLOCK_BITS: u32 = 10;

fn block_of(row: Row) -> i64 {
    row >> BLOCK_BITS
}

fn damaged(_: decode::Error) -> Error {
    Error::Damaged("the index of memories cannot be read".into())
}

/// Maps 0, -1, 1, -2, … to 0, 1, 2, 3, …, so that a small negative number makes a short varint.
fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

/// Takes one varint off the front of `bytes`.
#[inline]
fn take_varint(bytes: &mut &[u8]) -> Result<u64> {
    // Most numbers fit one byte, and are spared the general decoder.
    if let [small @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Ok(u64::from(*small));
    }
    let (number, rest) = decode::u64(bytes).map_err(damaged)?;
    *bytes = rest;
    Ok(number)
}

fn put_varint(bytes: &mut Vec<u8>, number: u64) {
    bytes.extend_from_slice(encode::u64(number, &mut encode::u64_buffer()));
}

/// Shows `visit` each line of a packed block.
fn unpack<const N: usize>(
    block: i64,
    mut bytes: &[u8],
    mut visit: impl FnMut(Row, &[i64; N]),
) -> Result<()> {
    let mut row = block << BLOCK_BITS;
    let mut line = [0_i64; N];
    while !bytes.is_empty() {
        row += take_varint(&mut bytes)? as i64;
        let mut changed_columns = take_varint(&mut bytes)? & ((1 << N) - 1);
        while changed_columns != 0 {
            let column = changed_columns.trailing_zeros() as usize;
            let difference = unzigzag(take_varint(&mut bytes)?);
            line[column] = line[column].wrapping_add(difference);
            // This clears the lowest bit that is set.
            changed_columns &= changed_columns - 1;
        }
        visit(row, &line);
    }
    Ok(())
}

fn pack<const N: usize>(block: i64, lines: &BTreeMap<Row, [i64; N]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut last_row = block << BLOCK_BITS;
    let mut last_line = &[0; N];
    for (&row, line) in lines {
        let changed_columns = (0..N).filter(|&column| line[column] != last_line[column]);
        let mask = changed_columns.clone().map(|column| 1 << column).sum();
        put_varint(&mut bytes, (row - last_row) as u64);
        put_varint(&mut bytes, mask);
        for column in changed_columns {
            put_varint(&mut bytes, zigzag(line[column].wrapping_sub(last_line[column])));
        }
        last_row = row;
        last_line = line;
    }
    bytes
}

/// Shows `visit` every line, in order of row.
pub(super) fn scan<const N: usize>(
    db: &Connection,
    mut visit: impl FnMut(Row, &[i64; N]),
) -> Result<()> {
    let mut select = db.prepare_cached("SELECT block, lines FROM memory_cards ORDER BY block")?;
    let mut blocks = select.query([])?;
    while let Some(block) = blocks.next()? {
        let bytes = block.get_ref(1)?.as_blob().map_err(rusqlite::Error::from)?;
        unpack(block.get(0)?, bytes, &mut visit)?;
    }
    Ok(())
}

/// Sets or removes the lines of some rows, which are in ascending order.
pub(super) fn write<const N: usize>(
    db: &Connection,
    changes: &[(Row, Option<[i64; N]>)],
) -> Result<()> {
    for changes in changes.chunk_by(|(a, _), (b, _)| block_of(*a) == block_of(*b)) {
        let (first_row, _) = changes[0];
        let block = block_of(first_row);
        let mut select = db.prepare_cached("SELECT lines FROM memory_cards WHERE block = ?")?;
        let stored: Option<Vec<u8>> = select.query_row([block], |row| row.get(0)).optional()?;
        let mut held = Vec::new();
        unpack(block, &stored.unwrap_or_default(), |row, line| held.push((row, *line)))?;
        let mut lines: BTreeMap<_, _> = held.into_iter().collect();
        for &(row, line) in changes {
            match line {
                Some(line) => lines.insert(row, line),
                None => lines.remove(&row),
            };
        }
        if lines.is_empty() {
            db.prepare_cached("DELETE FROM memory_cards WHERE block = ?")?.execute([block])?;
        } else {
            db.prepare_cached("REPLACE INTO memory_cards VALUES (?, ?)")?
                .execute((block, pack(block, &lines)))?;
        }
    }
    Ok(())
}

#[test]
fn extreme_numbers_survive_packing() {
    let lines = BTreeMap::from([(1024, [i64::MIN, 0]), (1025, [i64::MAX, 0]), (2047, [-1, 300])]);
    let mut read = BTreeMap::new();
    unpack(1, &pack(1, &lines), |row, line| read.extend([(row, *line)])).unwrap();
    assert_eq!(read, lines);
}
