use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use socket2::{Domain, SockAddr, Socket, Type};

use crate::{Error, Fault, STALL_LIMIT, system, wait_readable};

const BACKLOG: i32 = 128;

/// A socket with mode 0600, which is removed when this is dropped.
#[derive(Debug)]
pub struct Listener {
    socket: Socket,
    path: PathBuf,
}

impl Listener {
    pub fn bind(path: &Path) -> Result<Self, Error> {
        system::check_folder_of(path)?;
        let address = SockAddr::unix(path)
            .map_err(|_| Fault::ConnectFailed.at(path, "the path is too long for a socket"))?;
        let listen = || {
            let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
            socket.bind(&address)?;
            let listener = Self { socket, path: path.to_owned() };
            // Nobody can connect before `listen`, so the first mode does no harm.
            system::make_private(path)?;
            listener.socket.listen(BACKLOG)?;
            Ok(listener)
        };
        listen().map_err(Error::io(path))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The next connection, if one comes within `limit`.
    pub fn accept(&self, limit: Duration) -> io::Result<Option<Socket>> {
        if !wait_readable(&self.socket, limit)? {
            return Ok(None);
        }
        let (socket, _) = self.socket.accept()?;
        // Some systems refuse this once the client has closed, when no write can stall anyway.
        let _ = socket.set_write_timeout(Some(STALL_LIMIT));
        Ok(Some(socket))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
