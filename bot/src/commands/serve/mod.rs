//! `baton serve`: the engine, the chat platforms and the inbox in one process.

mod probes;
mod reload;

use std::{net::SocketAddr, path::Path, process::ExitCode, time::Duration};

use anyhow::anyhow;
use baton_authoring::editing::Folder;
use baton_engine::Engine;
use baton_postgres::Purpose;
use futures::future::OptionFuture;
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use self::reload::Reloader;
use super::{address, arguments::Global, database::Database, output::print};
use crate::{
    config::{Config, Needs},
    platforms,
};

/// How long requests that have begun may take to finish when Baton stops.
const REQUEST_GRACE: Duration = Duration::from_secs(5);
/// Connections waiting to be accepted. A burst beyond it is made to retry by the system.
const BACKLOG: u32 = 4096;

#[derive(clap::Args)]
pub struct Args {
    /// The inbox's address, in place of `web.listen`
    #[arg(long, value_name = "ADDRESS:PORT", env = "BATON_LISTEN", value_parser = socket_address)]
    listen: Option<SocketAddr>,
}

fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse()
        .map_err(|_| "write an IP address and a port: 127.0.0.1:8080 for this machine only, 0.0.0.0:8080 for all")
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    serve(args, global.config(Needs::Everything)?, global.config_file(), async |_, _| Ok(())).await
}

/// Serves until a signal. `welcome` gets the engine and the inbox's address, once both are ready.
pub(super) async fn serve(
    args: Args,
    mut config: Config,
    config_file: &Path,
    welcome: impl AsyncFnOnce(&Engine, &str) -> anyhow::Result<()>,
) -> anyhow::Result<ExitCode> {
    baton_engine::operations::raise_open_file_limit();
    // What can be found wrong at once comes before the database, which may have to be made.
    let reloader = Reloader::read(config_file, &config)?;
    let wanted = args.listen.unwrap_or(config.web.listen);
    let listener = listen(wanted).map_err(|error| {
        anyhow!("cannot listen on {wanted}: {error}; choose another address with --listen or `web.listen`")
    })?;
    let configured = std::mem::replace(&mut config.web.listen, listener.local_addr()?);
    config.forgotten_sections(config_file).iter().for_each(|(_, advice)| tracing::warn!("{advice}"));

    let database = Database::open(&config, Purpose::Serve).await?;
    // Only links that other commands print depend on it, so a folder that cannot be written stops nothing.
    let _note = (config.web.listen != configured).then(|| address::announce(&config.data_dir, config.web.listen));
    let engine = Engine::open(database.url(), config.settings()).await?;
    let caller = config.caller()?;
    let reloading = reloader.start(&engine, caller.clone()).await?;
    let stopping = stop_on_signal()?;
    engine.start(caller);
    let chat = platforms::start(&engine, &config);

    let pipelines = Folder::new(config.pipelines.clone(), config.configured_names());
    let tests = baton_inbox_web::TestRunner::new(config_file)?;
    let routes =
        baton_inbox_web::router(engine.authenticator(), config.web.clone(), pipelines.into(), tests, stopping.clone())
            .merge(probes::router(&engine, chat.status()));
    let web = tokio::spawn(baton_inbox_web::serve(listener, routes, stopping.clone()));
    welcome(&engine, &config.web.base_url()).await?;
    if engine.directory().people().next().is_none() {
        tracing::info!("nobody has been added to the inbox yet; `baton user add NAME --admin` prints a sign-in link");
    }
    print(format_args!("Baton is listening on http://{}", config.web.listen))?;

    let pruning = OptionFuture::from(config.retention.map(|retention| engine.keep_pruning(retention.0)));
    stopping.run_until_cancelled(futures::future::join(reloading, pruning)).await;
    let _ = tokio::join!(tokio::time::timeout(REQUEST_GRACE, web), chat.stop());
    engine.stop().await;
    database.close().await;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Cancelled by the first SIGTERM or Ctrl-C. A second one ends the process, which loses nothing but time.
fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stopping = CancellationToken::new();
    let stop = stopping.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if stop.is_cancelled() {
                std::process::exit(1);
            }
            tracing::info!("finishing what is in flight; signal again to stop at once");
            stop.cancel();
        }
    });
    Ok(stopping)
}
