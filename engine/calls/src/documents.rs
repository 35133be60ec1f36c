//! The text of a user's file. A PDF is read in a process of its own, which a hostile one can take down and no more.

use std::{
    io::{self, Read, Write},
    path::Path,
    process::Stdio,
    time::Duration,
};

use baton_core::{Wording, limits::FILE_TEXT_BYTES};
use nix::sys::resource::{Resource, setrlimit};
use pdf_extract::{Document, OutputError, PlainTextOutput, output_doc_page};
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore, time::timeout};

const PDF_SECONDS: u64 = 10;
const PDF_MEMORY_BYTES: u64 = 512 << 20;
/// Each keeps a core busy, and replies need one too.
static PDF_READERS: Semaphore = Semaphore::const_new(2);
/// Apps send a file of a type that they do not know as `application/octet-stream`.
const TEXT_ENDINGS: [&str; 12] =
    ["txt", "log", "md", "csv", "tsv", "json", "xml", "yaml", "yml", "toml", "ini", "conf"];

pub(super) fn unreadable() -> Wording {
    Wording::of(|it| &it.file_unreadable)
}

/// `None` for a kind of file that is not read. `program pdf-worker` must call [`serve_pdf_worker`].
pub(super) async fn read(
    program: &Path,
    name: &str,
    media_type: &str,
    bytes: &[u8],
) -> Option<Result<String, Wording>> {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default();
    if media_type.starts_with("application/pdf") || ending == "pdf" {
        return Some(read_pdf(program, bytes).await.ok_or_else(unreadable));
    }
    (media_type.starts_with("text/") || TEXT_ENDINGS.contains(&&*ending)).then(|| {
        // Twice as much as is kept, which covers UTF-16.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(2 * FILE_TEXT_BYTES + 8)]);
        if text.contains('\0') { Err(unreadable()) } else { Ok(text.replace("\r\n", "\n")) }
    })
}

async fn read_pdf(program: &Path, bytes: &[u8]) -> Option<String> {
    let _turn = PDF_READERS.acquire().await;
    let mut command = Command::new(program);
    command.arg("pdf-worker").env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut worker = command.process_group(0).kill_on_drop(true).spawn().ok()?;
    let exchange = async {
        worker.stdin.take()?.write_all(bytes).await.ok()?;
        worker.wait_with_output().await.ok().filter(|output| output.status.success())
    };
    let output = timeout(Duration::from_secs(PDF_SECONDS), exchange).await.ok()??;
    // The library prints its warnings there too, before the text.
    Some(String::from_utf8_lossy(&output.stdout).split_once('\0')?.1.to_owned())
}

/// The life of a worker: reads a PDF from standard input, and writes a NUL and then its text.
pub fn serve_pdf_worker() -> io::Result<()> {
    setrlimit(Resource::RLIMIT_CPU, PDF_SECONDS, PDF_SECONDS)?;
    setrlimit(Resource::RLIMIT_DATA, PDF_MEMORY_BYTES, PDF_MEMORY_BYTES)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let text = pdf_text(&bytes).map_err(io::Error::other)?;
    let text = text.trim();
    write!(io::stdout(), "\0{}", &text[..text.floor_char_boundary(FILE_TEXT_BYTES + 8)])
}

/// Page by page, since the library would join one's last word to the next one's first.
fn pdf_text(bytes: &[u8]) -> Result<String, OutputError> {
    let (mut document, mut text) = (Document::load_mem(bytes)?, String::new());
    if document.is_encrypted() {
        // It may only forbid printing or editing.
        document.decrypt("")?;
    }
    for page in document.get_pages().into_keys() {
        let mut words = String::new();
        output_doc_page(&document, &mut PlainTextOutput::new(&mut words), page)?;
        text.extend([words.trim(), "\n\n"]);
        if text.trim().len() > FILE_TEXT_BYTES + 8 {
            break;
        }
    }
    Ok(text)
}
