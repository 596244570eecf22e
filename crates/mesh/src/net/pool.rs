//! The store, for tasks that must not block.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use meshnode_proto::{DeviceId, Membership, sync::Replica};
use meshnode_store::{Home, Store};

use crate::{Error, Result};

/// Handles beyond these are closed after use.
const MAX_IDLE: usize = 2;

/// Open handles on one home, and its membership as the latest of them saw it.
#[derive(Clone)]
pub(super) struct Pool(Arc<Inner>);

struct Inner {
    device: DeviceId,
    home: Home,
    membership: Mutex<Arc<Membership>>,
    /// A handle that is only ever used to open others.
    template: Mutex<Store>,
    idle: Mutex<Vec<Store>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    pub fn new(mut store: Store) -> Result<Self> {
        let membership = Mutex::new(store.membership()?);
        let device = store.device();
        let home = store.home().clone();
        Ok(Self(Arc::new(Inner {
            device,
            home,
            membership,
            template: Mutex::new(store),
            idle: Mutex::default(),
        })))
    }

    pub fn device(&self) -> DeviceId {
        self.0.device
    }

    pub fn home(&self) -> &Home {
        &self.0.home
    }

    pub fn membership(&self) -> Arc<Membership> {
        lock(&self.0.membership).clone()
    }

    /// Runs `work` on another thread. Any change of membership is known when this returns.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool = self.0.clone();
        let blocking = tokio::task::spawn_blocking(move || {
            let idle = lock(&pool.idle).pop();
            let mut store = match idle {
                Some(store) => store,
                None => lock(&pool.template).reopen()?,
            };
            // The connections speak for one key, and must not carry another's log. Reading the
            // membership brings the handle's key up to date.
            store.membership()?;
            if store.device() != pool.device {
                return Err(Error::Rekeyed);
            }
            let output = work(&mut store);
            let latest = store.membership()?;
            let mut known = lock(&pool.membership);
            // Certificates are only ever added, so the membership with more is the later.
            if latest.certificates().len() > known.certificates().len() {
                *known = latest;
            }
            let mut idle = lock(&pool.idle);
            if idle.len() < MAX_IDLE {
                idle.push(store);
            }
            output
        });
        blocking.await.map_err(|panic| Error::Network(panic.to_string()))?
    }

    /// Gives the system back the memory that idle handles have cached, and what rounds have freed.
    pub fn release_memory(&self) {
        lock(&self.0.idle).iter().for_each(Store::release_memory);
        meshnode_platform::heap::trim();
    }
}
