//! Accepting connections. This stands in for `axum::serve`, which waits for a request's head for ever.

mod uploads;

use std::{net::SocketAddr, pin::pin, time::Duration};

use axum::{Extension, Router, extract::ConnectInfo, http::Request, serve::Listener};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{self, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::uploads::{Uploads, too_large};

/// How long a client has to send a request's head, and then again its body. It also ends an idle connection, so it is
/// longer than the minute for which proxies commonly keep one to use again.
pub const READ_TIMEOUT: Duration = Duration::from_secs(75);

/// What a connection may read ahead, and so also the longest head. hyper's default is over 400 KiB.
const BUFFER_BYTES: usize = 32 << 10;
/// How long a client that was refused early may go on sending. Closing at once could cost it the answer.
const LINGER: Duration = Duration::from_secs(2);

/// Serves until `stopping` is cancelled and the requests under way have been answered.
pub async fn serve(listener: TcpListener, routes: Router, stopping: CancellationToken) {
    serve_within(READ_TIMEOUT, listener, routes, stopping).await
}

async fn serve_within(timeout: Duration, mut listener: TcpListener, routes: Router, stopping: CancellationToken) {
    // Builds each handler's service now, and not for every request.
    let routes: Router = routes.layer(Extension(Uploads::default())).with_state(());
    let connections = TaskTracker::new();
    // axum's `accept` waits out errors, such as having no file descriptor left.
    while let Some((stream, peer)) = stopping.run_until_cancelled(Listener::accept(&mut listener)).await {
        connections.spawn(converse(stream, peer, timeout, routes.clone(), stopping.child_token()));
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn converse(
    mut stream: TcpStream,
    peer: SocketAddr,
    timeout: Duration,
    routes: Router,
    stopping: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        routes.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(timeout).max_buf_size(BUFFER_BYTES);
    {
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
        // An error here is the client's: it went away, stalled, or does not speak HTTP.
        if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
    let discard_the_rest = async {
        stream.shutdown().await?;
        io::copy(&mut stream, &mut io::sink()).await
    };
    let _ = stopping.run_until_cancelled(tokio::time::timeout(LINGER, discard_the_rest)).await;
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn a_stalled_head_loses_its_connection_and_a_slow_answer_does_not() {
        let timeout = Duration::from_millis(300);
        let slow = async move || {
            tokio::time::sleep(2 * timeout).await;
            "at last"
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, routes) = (listener.local_addr().unwrap(), Router::new().route("/", get(slow)));
        tokio::spawn(serve_within(timeout, listener, routes, CancellationToken::new()));

        let answer_to = async |request: &str| {
            let (mut stream, mut answer) = (TcpStream::connect(address).await.unwrap(), String::new());
            stream.write_all(request.as_bytes()).await.unwrap();
            let closed = tokio::time::timeout(Duration::from_secs(60), stream.read_to_string(&mut answer));
            closed.await.expect("the server closes the connection").unwrap();
            answer
        };
        let (silent, stalled, whole) =
            tokio::join!(answer_to(""), answer_to("GET / HTTP/1.1\r\nHo"), answer_to("GET / HTTP/1.1\r\n\r\n"));
        assert_eq!([silent, stalled], ["", ""]);
        assert!(whole.ends_with("at last"), "{whole}");
    }
}
