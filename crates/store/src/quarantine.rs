//! The events that a removal made void.

use meshnode_proto::{Body, cbor};

use crate::{
    Logged, Position, Result, View,
    log::{read_event, select_events},
    refold,
    repeat::ADOPT,
};

impl View<'_> {
    /// Whether a removal has made this event void.
    pub fn is_void(&self, logged: &Logged) -> bool {
        !self.standing.contains(logged.place)
    }

    /// How many events are void.
    pub fn void_count(&self) -> u64 {
        self.chains.count_beyond(&self.standing)
    }

    /// The positions of the void events, in order of arrival.
    pub fn void_events(&self) -> Result<Vec<Position>> {
        let mut select =
            self.log.prepare_cached("SELECT n FROM events WHERE branch = ? AND seq > ?")?;
        let mut void = Vec::new();
        for (index, branch) in self.chains.branches.iter().enumerate() {
            let reach = self.standing.reach(index).min(branch.tip.seq);
            for position in select.query_map((index, reach), |row| row.get(0))? {
                void.push(position?);
            }
        }
        void.sort_unstable();
        Ok(void)
    }

    /// The void events of `rule`.
    pub fn void_events_of(&self, rule: &str) -> Result<Vec<Logged>> {
        let sql = select_events!("WHERE branch = ? AND seq > ? AND instr(header, ?) ORDER BY n");
        let mut void = Vec::new();
        for (index, branch) in self.chains.branches.iter().enumerate() {
            let reach = self.standing.reach(index).min(branch.tip.seq);
            let mut select = self.log.prepare_cached(sql)?;
            for logged in select.query_map((index, reach, rule.as_bytes()), read_event)? {
                let logged = logged?;
                if logged.header()?.rule == rule {
                    void.push(logged);
                }
            }
        }
        Ok(void)
    }

    /// Whether some valid event already adopts the void event `logged`.
    pub fn is_adopted(&self, logged: &Logged) -> Result<bool> {
        let trigger = format!("{ADOPT}{}", logged.raw.id());
        let later_events = refold::load(self, logged.entity, logged.position)?;
        for later in later_events.iter().filter(|event| !event.void) {
            let body = later.body(self)?.and_then(|body| cbor::decode::<Body>(&body).ok());
            if body.is_some_and(|body| body.trigger == trigger) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
