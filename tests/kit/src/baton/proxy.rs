//! A loopback proxy in front of Postgres that fails the way networks do.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UnixStream},
    sync::{Notify, mpsc},
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

/// The server's CommandComplete message for a `COMMIT`.
const COMMITTED: &[u8] = b"C\0\0\0\x0bCOMMIT\0";

pub struct DatabaseProxy {
    url: String,
    faults: Arc<Faults>,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Faults {
    cut: Notify,
    down: AtomicBool,
    delay: Mutex<Duration>,
    acknowledgements_to_drop: AtomicUsize,
    acknowledgements_dropped: AtomicUsize,
}

impl DatabaseProxy {
    /// `database_url` is that of a `TestDatabase` or a private Postgres, which are on Unix sockets.
    pub async fn start(database_url: &str) -> Self {
        let database = Url::parse(database_url).expect("a database URL");
        let (_, folder) = database.query_pairs().find(|(name, _)| name == "host").expect("a socket folder");
        let socket = PathBuf::from(&*folder).join(".s.PGSQL.5432");
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let address = listener.local_addr().expect("its address");
        let url = format!("postgres://{}@{address}{}?sslmode=disable", database.username(), database.path());

        let faults = Arc::new(Faults::default());
        let accepting = tokio::spawn({
            let faults = faults.clone();
            async move {
                let mut connections = JoinSet::new();
                while let Ok((client, _)) = listener.accept().await {
                    while connections.try_join_next().is_some() {}
                    connections.spawn(relay(client, socket.clone(), faults.clone()));
                }
            }
        });
        Self { url, faults, _listener: AbortOnDropHandle::new(accepting) }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        self.faults.cut.notify_waiters();
    }

    /// Closes every connection, and each new one until [`Self::come_back`].
    pub fn go_down(&self) {
        self.faults.down.store(true, SeqCst);
        self.cut();
    }

    pub fn come_back(&self) {
        self.faults.down.store(false, SeqCst);
    }

    /// From now on, what a client sends takes this long to arrive, which stands for the whole of a round trip.
    pub fn set_round_trip(&self, time: Duration) {
        *self.faults.delay.lock() = time;
    }

    /// Lets the next commit happen, but closes its connection before the client hears so.
    pub fn drop_next_acknowledgement(&self) {
        self.faults.acknowledgements_to_drop.fetch_add(1, SeqCst);
    }

    pub fn acknowledgements_dropped(&self) -> usize {
        self.faults.acknowledgements_dropped.load(SeqCst)
    }
}

async fn relay(mut client: TcpStream, socket: PathBuf, faults: Arc<Faults>) -> io::Result<()> {
    let cut = faults.cut.notified();
    if faults.down.load(SeqCst) {
        return Ok(());
    }
    client.set_nodelay(true)?;
    let mut server = UnixStream::connect(socket).await?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
    let answers = async {
        let mut buffer = vec![0; 16 * 1024];
        loop {
            let length = from_server.read(&mut buffer).await?;
            if length == 0 || faults.swallows(&buffer[..length]) {
                return Ok(());
            }
            to_client.write_all(&buffer[..length]).await?;
        }
    };
    let (in_transit, mut arriving) = mpsc::unbounded_channel();
    let sent = async {
        loop {
            let mut buffer = Vec::with_capacity(16 * 1024);
            if from_client.read_buf(&mut buffer).await? == 0 {
                drop(in_transit);
                return std::future::pending().await;
            }
            let _ = in_transit.send((Instant::now() + *faults.delay.lock(), buffer));
        }
    };
    let arrived = async {
        while let Some((due, bytes)) = arriving.recv().await {
            if due > Instant::now() {
                sleep_until(due).await;
            }
            to_server.write_all(&bytes).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = answers => ended,
        ended = sent => ended,
        ended = arrived => ended,
        () = cut => Ok(()),
    }
}

impl Faults {
    fn swallows(&self, answer: &[u8]) -> bool {
        let swallowed = self.acknowledgements_to_drop.load(SeqCst) > 0
            && answer.windows(COMMITTED.len()).any(|bytes| bytes == COMMITTED)
            && self.acknowledgements_to_drop.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok();
        self.acknowledgements_dropped.fetch_add(swallowed.into(), SeqCst);
        swallowed
    }
}
