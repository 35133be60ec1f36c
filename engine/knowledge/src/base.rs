//! One knowledge base: what it has read so far, and searching that.

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    sync::OnceLock,
};

use baton_core::{call::Passage, ids, limits};
use parking_lot::RwLock;
use uuid::Uuid;

use crate::{
    BaseSettings, Vector,
    folder::{self, Stamp},
    index::Index,
    ranking,
    read::{self, Document, Format},
    split,
    vectors::Signs,
};

/// How many matches of each kind are weighed against each other.
const CANDIDATES: usize = 40;
/// Some embedding models refuse more than 512 tokens.
const EMBEDDED_CHARACTERS: usize = 1_200;
/// No file has such a path, since hidden ones are skipped.
const ARTICLES: &str = ".articles/";

/// Gives a PDF's pages.
pub type ReadPdf<'a> = &'a dyn Fn(&[u8]) -> Option<Vec<String>>;

/// A document that staff have written in the inbox.
pub struct Article {
    pub id: Uuid,
    pub revision: i64,
    pub title: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable {
    pub source: String,
    pub cause: String,
}

pub struct Base {
    pub settings: BaseSettings,
    index: OnceLock<Index>,
    /// By source.
    files: RwLock<BTreeMap<String, Indexed>>,
    signs: RwLock<Signs>,
}

struct Indexed {
    stamp: Result<Stamp, String>,
    /// How many passages it has, or why it has none.
    passages: Result<usize, String>,
    vectors: Vec<Uuid>,
}

impl Base {
    pub fn new(settings: BaseSettings) -> Self {
        Self { settings, index: OnceLock::new(), files: RwLock::default(), signs: RwLock::default() }
    }

    /// Reads what has changed since the last time, and says whether anything has. Only one may run at a time.
    pub fn refresh(&self, articles: &[Article], read_pdf: ReadPdf) -> io::Result<bool> {
        let folder = &self.settings.folder;
        let mut present = folder::list(folder).unwrap_or_else(|error| {
            [(folder.display().to_string(), Err(format!("the folder cannot be read ({})", error.kind())))].into()
        });
        let articles: BTreeMap<_, _> = articles.iter().map(|it| (format!("{ARTICLES}{}", it.id), it)).collect();
        present.extend(articles.iter().map(|(source, it)| (source.clone(), Ok([it.revision; 4]))));
        let gone = Vec::from_iter(self.files.read().keys().filter(|it| !present.contains_key(*it)).cloned());
        present.retain(|source, stamp| self.files.read().get(source).is_none_or(|known| known.stamp != *stamp));
        if gone.is_empty() && present.is_empty() {
            return Ok(false);
        }
        if self.index.get().is_none() {
            let _ = self.index.set(Index::new().map_err(io::Error::other)?);
        }
        let writer = self.index.get().ok_or(io::ErrorKind::NotFound)?.writer().map_err(io::Error::other)?;
        gone.iter()
            .chain(present.keys().filter(|it| self.files.read().contains_key(*it)))
            .for_each(|source| writer.remove(source));
        let mut read = Vec::new();
        for (source, stamp) in present {
            let passages = stamp.clone().and_then(|_| match articles.get(&source) {
                Some(it) => Ok(split::passages(
                    Document { title: Some(read::one_line(&it.title)), ..read::markdown(&it.text, false) },
                    &source,
                    None,
                )),
                None => self.read_file(&source, read_pdf),
            });
            let mut vectors = Vec::new();
            for passage in passages.iter().flatten() {
                let id = self
                    .settings
                    .embedding_model
                    .as_ref()
                    .map(|model| ids::derive(&["embedding", model, &embedded(passage)]));
                writer.add(passage, id).map_err(io::Error::other)?;
                vectors.extend(id);
            }
            read.push((source, Indexed { stamp, passages: passages.map(|it| it.len()), vectors }));
        }
        writer.commit().map_err(io::Error::other)?;
        let mut files = self.files.write();
        gone.iter().for_each(|source| _ = files.remove(source));
        files.extend(read);
        Ok(true)
    }

    fn read_file(&self, source: &str, read_pdf: ReadPdf) -> Result<Vec<Passage>, String> {
        let path = self.settings.folder.join(source);
        if path.metadata().is_ok_and(|it| it.len() > limits::DOCUMENT_BYTES as u64) {
            return Err(format!("it is larger than {} MiB", limits::DOCUMENT_BYTES >> 20));
        }
        let bytes = fs::read(&path).map_err(|error| error.to_string())?;
        let document = Format::of(&path).unwrap_or(Format::Text).read(&bytes, read_pdf)?;
        let address = self.settings.address_of(source, document.slug.as_deref());
        Ok(split::passages(document, source, address))
    }

    /// How many documents can be found, and how many passages they have.
    pub fn size(&self) -> (usize, usize) {
        let files = self.files.read();
        let counts = files.values().filter_map(|it| it.passages.as_ref().ok()).filter(|count| **count > 0);
        (counts.clone().count(), counts.sum())
    }

    pub fn unreadable(&self) -> Vec<Unreadable> {
        let unreadable = |(source, it): (&String, &Indexed)| {
            Some(Unreadable { source: source.clone(), cause: it.passages.clone().err()? })
        };
        self.files.read().iter().filter_map(unreadable).collect()
    }

    /// Best first. `similar` are the vectors that [`Self::candidates`] has picked, each with its likeness to the question's.
    pub fn search(&self, question: &str, mut similar: Vec<(f32, Uuid)>, most: usize) -> io::Result<Vec<Passage>> {
        let Some(index) = self.index.get().map(Index::snapshot) else { return Ok(Vec::new()) };
        let (depth, mut by_vector) = (most.max(CANDIDATES), Vec::new());
        let mut find = || {
            similar.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (score, id) in similar.iter().take(depth) {
                by_vector.extend(index.with_vector(*id)?.map(|address| (*score, address)));
            }
            let best =
                ranking::fuse(&index.matching(question, depth)?, &by_vector).into_iter().take(most + most.max(10));
            best.map(|(score, address)| Ok(Passage { score, ..index.passage(address)? }))
                .collect::<tantivy::Result<Vec<_>>>()
        };
        let mut found = find().map_err(io::Error::other)?;
        ranking::vary(&mut found, question);
        found.truncate(most);
        Ok(found)
    }

    /// The vectors that may be nearest to a question's.
    pub fn candidates(&self, question: &Vector, most: usize) -> Vec<Uuid> {
        self.signs.read().nearest(question, most)
    }

    /// The ids of its passages' vectors that it has not been given. It forgets those that no passage has any more.
    pub fn missing_vectors(&self) -> Vec<Uuid> {
        let mut wanted: HashSet<_> = self.files.read().values().flat_map(|it| it.vectors.iter().copied()).collect();
        self.signs.write().0.retain(|id, _| wanted.remove(id));
        wanted.into_iter().collect()
    }

    pub fn vector_ids(&self) -> Vec<Uuid> {
        self.signs.read().0.keys().copied().collect()
    }

    pub fn add_vector(&self, id: Uuid, vector: &Vector) {
        self.signs.write().insert(id, vector);
    }

    /// What the vector `id` is to be made from, unless its passage has gone.
    pub fn text_to_embed(&self, id: Uuid) -> Option<String> {
        let index = self.index.get()?.snapshot();
        Some(embedded(&index.passage(index.with_vector(id).ok()??).ok()?))
    }
}

fn embedded(passage: &Passage) -> String {
    baton_text::shorten(&format!("{}\n{}", passage.title, passage.text), EMBEDDED_CHARACTERS)
}
