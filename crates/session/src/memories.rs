//! Reading and changing the memories that a caller has in view.

use meshnode_error::Result;
use meshnode_memory::{self as memory, Author, Reader};
use meshnode_proto::EntityId;

use crate::{Session, When, scope::ScopeRequest};

impl Session {
    /// Reads the memories that the caller has in view.
    pub fn recall<T>(&mut self, read: impl FnOnce(&Reader) -> memory::Result<T>) -> Result<T> {
        self.recall_at(self.scope_request(), None, None, |reader| Ok(read(reader)?))
    }

    /// Reads the memories that `request` brings into view, now or `at` a moment in the past.
    /// `only` limits the past to one entity.
    pub fn recall_at<T>(
        &mut self,
        request: ScopeRequest,
        at: Option<&When>,
        only: Option<EntityId>,
        read: impl FnOnce(&Reader) -> Result<T>,
    ) -> Result<T> {
        let lens = self.read(|view| request.scope(view))?.lens;
        let now = self.ambient.now();
        self.read_at(at, only, |view| read(&Reader::new(view, &lens, now)))
    }

    /// Like [`Session::recall`], for a model. It sees what is local-only only if it `is_local`.
    pub fn recall_for_model<T>(
        &mut self,
        is_local: bool,
        read: impl FnOnce(&Reader) -> memory::Result<T>,
    ) -> Result<T> {
        let request = self.scope_request();
        let now = self.ambient.now();
        self.read(|view| {
            let mut lens = request.scope(view)?.lens;
            lens.sees_local &= is_local;
            Ok(read(&Reader::new(view, &lens, now))?)
        })
    }

    /// Changes the memories that the caller has in view.
    pub fn author<T>(&mut self, write: impl FnOnce(&mut Author) -> memory::Result<T>) -> Result<T> {
        self.author_as(self.scope_request(), write)
    }

    /// Changes the memories that `request` brings into view.
    pub fn author_as<T>(
        &mut self,
        request: ScopeRequest,
        write: impl FnOnce(&mut Author) -> memory::Result<T>,
    ) -> Result<T> {
        let hold_back_copies = self.domains.hold_back_copies;
        let written = self.write(|writer| {
            let lens = request.scope(writer)?.lens;
            let mut author = Author::new(writer, &lens);
            let output = write(&mut author)?;
            let Author { withdrawals, rewordings, .. } = author;
            hold_back_copies(writer, &withdrawals)?;
            Ok((output, rewordings))
        });
        match written {
            Ok((output, rewordings)) => {
                self.note_reworded(rewordings);
                Ok(output)
            }
            Err(error) => {
                // This refusal quotes the present text, so the caller has seen it now.
                if let Some(memory::Error::Unseen(id, Some((_, quoted)))) = error.find() {
                    self.note_quoted(*id, *quoted);
                }
                Err(error)
            }
        }
    }
}
