//! The index of one base's words, on tantivy. It is a temporary folder, made afresh at each start.

use std::{
    collections::BTreeSet,
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
};

use baton_core::call::Passage;
use baton_text::words::{self, Unit};
use tantivy::{
    DocAddress, IndexReader, IndexWriter, ReloadPolicy, Result, Searcher, SegmentReader, TantivyDocument, Term,
    collector::TopDocs,
    query::{BooleanQuery, BoostQuery, Query, TermQuery},
    schema::{Field, INDEXED, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions, Value},
    tokenizer::{Token, TokenStream, Tokenizer},
};
use tempfile::TempDir;
use uuid::Uuid;

const FOLDER_PREFIX: &str = "baton-index-";
const WRITER_BYTES: usize = 32 << 20;
/// Pieces of words stand in for a stemmer in every language, and a word has several, so each counts for less.
const UNITS: [(Unit, &str, f32); 2] = [(Unit::Word, "words", 1.0), (Unit::Piece, "pieces", 0.6)];
/// The commonest terms of a question tell the least and cost the most, so those beyond this many matches are left out.
const MOST_MATCHES: u64 = 60_000;

pub(crate) struct Index {
    index: tantivy::Index,
    reader: IndexReader,
    /// The source, the title, the text and the address.
    stored: [Field; 4],
    vector: Field,
    /// For each unit: in the whole passage, and in its title alone.
    searched: [[Field; 2]; 2],
    _folder: (TempDir, File),
}

pub(crate) struct Writer<'a>(&'a Index, IndexWriter);

pub(crate) struct Snapshot<'a>(&'a Index, Searcher);

impl Index {
    pub fn new() -> Result<Self> {
        let mut schema = Schema::builder();
        let stored = ["source", "title", "text", "url"]
            .map(|name| schema.add_text_field(name, if name == "source" { STRING | STORED } else { STORED.into() }));
        let vector = schema.add_bytes_field("vector", INDEXED);
        let searched = UNITS.map(|(_, name, _)| {
            let indexing =
                TextFieldIndexing::default().set_tokenizer(name).set_index_option(IndexRecordOption::WithFreqs);
            ["all", "title"].map(|part| {
                schema.add_text_field(
                    &format!("{part}_{name}"),
                    TextOptions::default().set_indexing_options(indexing.clone()),
                )
            })
        });
        let folder = temporary_folder()?;
        let index = tantivy::Index::create_in_dir(folder.0.path(), schema.build())?;
        UNITS.iter().for_each(|(unit, name, _)| index.tokenizers().register(name, Terms::of(*unit)));
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Self { index, reader, stored, vector, searched, _folder: folder })
    }

    pub fn writer(&self) -> Result<Writer<'_>> {
        Ok(Writer(self, self.index.writer_with_num_threads(1, WRITER_BYTES)?))
    }

    pub fn snapshot(&self) -> Snapshot<'_> {
        Snapshot(self, self.reader.searcher())
    }
}

/// It stays locked while it is in use, so what a killed process has left behind can be told apart and deleted.
fn temporary_folder() -> io::Result<(TempDir, File)> {
    for entry in std::env::temp_dir()
        .read_dir()?
        .flatten()
        .filter(|it| it.file_name().as_encoded_bytes().starts_with(FOLDER_PREFIX.as_bytes()))
    {
        let is_begun = entry.file_type()?.is_dir() && entry.path().join("meta.json").exists();
        if is_begun && File::open(entry.path()).is_ok_and(|it| it.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
    let lock = File::open(folder.path())?;
    lock.lock()?;
    Ok((folder, lock))
}

impl Writer<'_> {
    pub fn remove(&self, source: &str) {
        self.1.delete_term(Term::from_field_text(self.0.stored[0], source));
    }

    pub fn add(&self, Passage { source, title, text, url, .. }: &Passage, vector: Option<Uuid>) -> Result<()> {
        let (mut document, whole) = (TantivyDocument::new(), format!("{title}\n{text}"));
        let values = [source, title, text].into_iter().chain(url);
        self.0.stored.into_iter().zip(values).for_each(|(field, value)| document.add_text(field, value));
        for [in_all, in_title] in self.0.searched {
            document.add_text(in_all, &whole);
            document.add_text(in_title, title);
        }
        vector.iter().for_each(|id| document.add_bytes(self.0.vector, id.as_bytes()));
        self.1.add_document(document).map(drop)
    }

    pub fn commit(mut self) -> Result<()> {
        self.1.commit()?;
        self.1.wait_merging_threads()?;
        self.0.reader.reload()
    }
}

impl Snapshot<'_> {
    /// By BM25, best first.
    pub fn matching(&self, question: &str, most: usize) -> Result<Vec<(f32, DocAddress)>> {
        let mut terms = Vec::new();
        for ((unit, _, weight), fields) in UNITS.into_iter().zip(self.0.searched) {
            for text in terms_of(question, unit) {
                let [in_all, in_title] = fields.map(|field| Term::from_field_text(field, &text));
                terms.push((self.1.doc_freq(&in_all)?, [in_all, in_title], weight));
            }
        }
        terms.retain(|(matches, ..)| *matches > 0);
        terms.sort_by_key(|(matches, ..)| *matches);
        let mut spent = 0;
        let affordable = terms.into_iter().take_while(|(matches, ..)| {
            spent += matches;
            spent - matches < MOST_MATCHES
        });
        let weighted = affordable.flat_map(|(_, terms, weight)| {
            terms.map(|term| {
                Box::new(BoostQuery::new(Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs)), weight))
                    as Box<dyn Query>
            })
        });
        // `order_by_score` tries to skip matches, which with this many terms costs more than scoring them all.
        let best = TopDocs::with_limit(most).tweak_score(|_: &SegmentReader| |_, score: f32| score);
        self.1.search(&BooleanQuery::union(weighted.collect()), &best)
    }

    /// One of the passages that have this vector.
    pub fn with_vector(&self, id: Uuid) -> Result<Option<DocAddress>> {
        let query = TermQuery::new(Term::from_field_bytes(self.0.vector, id.as_bytes()), IndexRecordOption::Basic);
        Ok(self.1.search(&query, &TopDocs::with_limit(1).order_by_score())?.pop().map(|(_, address)| address))
    }

    pub fn passage(&self, address: DocAddress) -> Result<Passage> {
        let document: TantivyDocument = self.1.doc(address)?;
        let [source, title, text, url] =
            self.0.stored.map(|field| document.get_first(field).and_then(|it| it.as_str().map(str::to_owned)));
        let [source, title, text] = [source, title, text].map(Option::unwrap_or_default);
        Ok(Passage { source, title, text, url, score: 0.0 })
    }
}

pub(crate) fn terms_of(text: &str, unit: Unit) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    words::for_ranking(text, unit, |term| _ = terms.insert(term.to_owned()));
    terms
}

/// A tokenizer that is its own stream, so that its buffers serve for every text.
#[derive(Clone)]
struct Terms {
    unit: Unit,
    joined: String,
    ends: Vec<usize>,
    next: usize,
    token: Token,
}

impl Terms {
    fn of(unit: Unit) -> Self {
        Self { unit, joined: String::new(), ends: Vec::new(), next: 0, token: Token::default() }
    }
}

impl Tokenizer for Terms {
    type TokenStream<'a> = &'a mut Self;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> &'a mut Self {
        self.joined.clear();
        self.ends.truncate(0);
        self.ends.push(0);
        words::for_ranking(text, self.unit, |term| {
            self.joined += term;
            self.ends.push(self.joined.len());
        });
        self.next = 0;
        self
    }
}

impl TokenStream for &mut Terms {
    fn advance(&mut self) -> bool {
        let Some(&[start, end]) = self.ends.get(self.next..self.next + 2) else { return false };
        self.joined[start..end].clone_into(&mut self.token.text);
        (self.token.position, self.next) = (self.next, self.next + 1);
        true
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}
