//! TLS in front of a fake, with a certificate from a private authority, as behind a company's firewall.
//!
//! The certificate is for 127.0.0.1 alone and lasts until 2120. The authority's own key was not kept.

use std::{net::SocketAddr, sync::Arc};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

/// The root certificate that a client must trust.
pub const AUTHORITY: &str = include_str!("authority.pem");
const IDENTITY: &[u8] = include_bytes!("loopback.pem");

#[expect(deprecated, reason = "ring is the one provider that is built in")]
pub(super) async fn forward(listener: TcpListener, to: SocketAddr) {
    let _ = rustls::crypto::ring::default_provider().install_default();
    let chain = vec![CertificateDer::from_pem_slice(IDENTITY).expect("a certificate")];
    let key = PrivateKeyDer::from_pem_slice(IDENTITY).expect("a key");
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).expect("a matching key");
    let (acceptor, mut connections) = (TlsAcceptor::from(Arc::new(config)), JoinSet::new());
    while let Ok((stream, _)) = listener.accept().await {
        let accepted = acceptor.accept(stream);
        connections.spawn(async move {
            tokio::io::copy_bidirectional(&mut accepted.await?, &mut TcpStream::connect(to).await?).await
        });
    }
}
