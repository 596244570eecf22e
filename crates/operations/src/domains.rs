//! Joining the domain crates together for a session.

use std::sync::{Arc, LazyLock};

use meshnode_consciousness::copies;
use meshnode_memory::{Memory, Stack, local_only::Hold};
use meshnode_session::{Caller, Config, Domains, Session};
use meshnode_store::{Home, Registry};

/// Every kind of entity that this build knows.
pub fn registry() -> Arc<Registry> {
    static REGISTRY: LazyLock<Arc<Registry>> = LazyLock::new(|| {
        let mut registry = Registry::default();
        registry = meshnode_identity::register(registry);
        registry = meshnode_consciousness::register(registry);
        registry = meshnode_world::register(registry);
        registry = meshnode_jobs::register(registry);
        registry.with::<Stack>().with_projected::<Memory>().with_projected::<Hold>().into()
    });
    REGISTRY.clone()
}

/// A session for `caller` on `home`, which need not exist yet.
pub fn open_session(home: Home, config: Config, caller: Caller) -> Session {
    let domains = Domains { registry, hold_back_copies: copies::hold_back };
    Session::new(home, config, caller, domains)
}
