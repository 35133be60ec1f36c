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

/// What a file says, and why that is not all, if it is not.
pub type FileText = (String, Option<Wording>);

/// `None` for a kind of file that is not read. `program pdf-worker` must call [`serve_pdf_worker`].
pub(super) async fn read(program: &Path, name: &str, media_type: &str, bytes: &[u8]) -> Option<FileText> {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default();
    if media_type.starts_with("application/pdf") || ending == "pdf" {
        let Some(pages) = read_pdf(program, bytes, FILE_TEXT_BYTES + 8).await else {
            return Some((String::new(), Some(Wording::of(|it| &it.file_unreadable))));
        };
        let blank = pages.iter().position(String::is_empty).filter(|_| pages.iter().any(|page| !page.is_empty()));
        return Some((
            pages.join("\n\n"),
            blank.map(|at| Wording::of(|it| &it.file_page_has_no_text).with("page", at + 1)),
        ));
    }
    (media_type.starts_with("text/") || TEXT_ENDINGS.contains(&&*ending)).then(|| {
        match encoding_rs::UTF_8.decode(bytes) {
            (text, _, false) if !text.contains('\0') => (text.replace("\r\n", "\n").replace('\r', "\n"), None),
            _ => (String::new(), Some(Wording::of(|it| &it.file_not_utf8))),
        }
    })
}

impl crate::Workers {
    /// The pages of a knowledge base's PDF.
    pub async fn read_pdf(&self, bytes: &[u8]) -> Option<Vec<String>> {
        read_pdf(self.program(), bytes, baton_core::limits::DOCUMENT_BYTES).await
    }
}

/// Its pages, until they have `most` bytes.
async fn read_pdf(program: &Path, bytes: &[u8], most: usize) -> Option<Vec<String>> {
    let _turn = PDF_READERS.acquire().await;
    let mut command = Command::new(program);
    command
        .args(["pdf-worker", &most.to_string()])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut worker = command.process_group(0).kill_on_drop(true).spawn().ok()?;
    let exchange = async {
        worker.stdin.take()?.write_all(bytes).await.ok()?;
        worker.wait_with_output().await.ok().filter(|output| output.status.success())
    };
    let output = timeout(Duration::from_secs(PDF_SECONDS), exchange).await.ok()??;
    // The library prints its warnings there too, before the text.
    Some(String::from_utf8_lossy(&output.stdout).split('\0').skip(1).map(str::to_owned).collect())
}

/// The life of a worker: reads a PDF from standard input, and writes each page after a NUL.
pub fn serve_pdf_worker(most: usize) -> io::Result<()> {
    setrlimit(Resource::RLIMIT_CPU, PDF_SECONDS, PDF_SECONDS)?;
    setrlimit(Resource::RLIMIT_DATA, PDF_MEMORY_BYTES, PDF_MEMORY_BYTES)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    write_pages(&bytes, most).map_err(io::Error::other)
}

fn write_pages(bytes: &[u8], mut room: usize) -> Result<(), OutputError> {
    let (mut document, mut pages) = (Document::load_mem(bytes)?, String::new());
    if document.is_encrypted() {
        // It may only forbid printing or editing.
        document.decrypt("")?;
    }
    for page in document.get_pages().into_keys() {
        let mut text = String::new();
        output_doc_page(&document, &mut PlainTextOutput::new(&mut text), page)?;
        let text = without_ligatures(text.trim());
        pages.extend(["\0", &text[..text.ceil_char_boundary(room)]]);
        let Some(left) = room.checked_sub(text.len()) else { break };
        room = left;
    }
    Ok(io::stdout().write_all(pages.as_bytes())?)
}

/// Typesetting makes one character of "fi", and gives Arabic letters their joined forms. No search or rule finds those.
fn without_ligatures(text: &str) -> String {
    let mut plain = String::new();
    for next in text.chars().filter(|next| *next != '\0') {
        match next {
            '\u{FB00}'..='\u{FEFC}' => unicode_normalization::char::decompose_compatible(next, |part| plain.push(part)),
            _ => plain.push(next),
        }
    }
    plain
}
