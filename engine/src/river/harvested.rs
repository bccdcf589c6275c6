//! Holds all that one run of `quadrat river` has read, from which it builds a search document for
//! each subject: the triples, the labels of IRIs, the resources to embed, and the texts of web
//! pages.

use super::document_options::{DocumentOptions, language_rank};
use super::iri_hash::{IriHash, iri_hash};
use super::pages::PageTexts;
use super::spool::{CompactTriple, ObjectKind, TripleSpool};
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use jiff::Timestamp;
use oxigraph::model::Term;
use std::io;
use std::sync::Arc;

/// A finished harvest, ready to be sent to the search server.
pub(super) struct HarvestResult {
    pub data: Arc<HarvestedData>,
    /// When the harvest began. The next sync looks for changes from then on.
    pub started: Timestamp,
    /// For a sync that deletes, the ids of all documents that belong in the index, changed or not.
    pub qualifying_ids: Option<HashSet<IriHash>>,
}

/// How the river's options treat one predicate.
pub(super) struct PredicateInfo {
    /// The predicate's values go into the documents.
    pub is_kept: bool,
    /// The predicate's position in `uriDescription`, the list of label properties.
    label_rank: Option<usize>,
}

/// A label of an IRI. The best label sorts first.
#[derive(PartialEq, PartialOrd)]
struct Label {
    property_rank: u16,
    language_rank: u8,
    text: Box<str>,
}

/// The data that has been read so far.
pub(super) struct HarvestedData {
    pub options: Arc<DocumentOptions>,
    /// The triples of the subjects that get a document.
    pub spool: TripleSpool,
    /// Every predicate that has been seen. Triples refer to a predicate by its index here.
    pub predicates: IndexMap<String, PredicateInfo, foldhash::fast::RandomState>,
    /// The best label of each IRI so far.
    labels: HashMap<IriHash, Label>,
    /// The encoded triples of each resource that may be embedded in a document.
    pub embeddable: HashMap<IriHash, Vec<u8>>,
    /// The pages that the property `indexTextFrom` points to.
    pub page_texts: PageTexts,
    /// How many triples were skipped because they have a blank node.
    pub blank_node_triples: u64,
    /// How many triples were skipped because their subject or predicate is a literal.
    pub ill_formed_triples: u64,
    /// The first error in writing to the spool, kept because [`Self::add`] cannot return it.
    spool_error: Option<io::Error>,
}

impl HarvestedData {
    pub fn new(options: Arc<DocumentOptions>) -> io::Result<Self> {
        Ok(Self {
            options,
            spool: TripleSpool::new()?,
            predicates: IndexMap::default(),
            labels: HashMap::default(),
            embeddable: HashMap::default(),
            page_texts: PageTexts::new()?,
            blank_node_triples: 0,
            ill_formed_triples: 0,
            spool_error: None,
        })
    }

    /// The index of a predicate in `predicates`, to which it is added if it is new.
    fn intern_predicate(&mut self, iri: &str) -> usize {
        self.predicates.get_index_of(iri).unwrap_or_else(|| {
            let info = PredicateInfo {
                is_kept: self.options.keeps_predicate(iri),
                label_rank: self.options.label_properties.iter().position(|p| p.as_str() == iri),
            };
            let (index, _) = self.predicates.insert_full(iri.into(), info);
            index
        })
    }

    /// Converts a triple to its compact form, and remembers it if it is its subject's best label so
    /// far. An IRI object gets `iri_kind`. `None` unless the subject and the predicate are IRIs.
    pub fn intern<'a>(
        &mut self,
        [s, p, o]: [&'a Term; 3],
        iri_kind: ObjectKind,
    ) -> Option<CompactTriple<'a>> {
        let (Term::NamedNode(subject), Term::NamedNode(predicate)) = (s, p) else { return None };
        let subject = subject.as_str();
        let predicate = self.intern_predicate(predicate.as_str());
        let (kind, tag, text) = match o {
            Term::Literal(literal) => {
                let tag = literal.language().unwrap_or_default();
                (ObjectKind::Literal, tag, literal.value().trim())
            }
            Term::NamedNode(iri) => (iri_kind, "", iri.as_str()),
            Term::BlankNode(_) => (ObjectKind::Literal, "", ""),
        };
        let PredicateInfo { is_kept, label_rank } = self.predicates[predicate];
        if let Some(rank) = label_rank.filter(|_| kind == ObjectKind::Literal && !text.is_empty())
            && let Some(language_rank) = language_rank(tag, &self.options.language)
        {
            let label = Label { property_rank: rank as u16, language_rank, text: text.into() };
            if self.labels.get(&iri_hash(subject)).is_none_or(|best| label < *best) {
                self.labels.insert(iri_hash(subject), label);
            }
        }
        Some(CompactTriple { subject, predicate, kind, tag, text: if is_kept { text } else { "" } })
    }

    /// Adds `triple` to its subject's document. An IRI object gets `iri_kind`. Errors are reported
    /// by [`Self::take_spool_error`].
    pub fn add(&mut self, triple: [&Term; 3], iri_kind: ObjectKind) {
        let [subject, predicate, _] = triple;
        self.blank_node_triples += u64::from(triple.iter().any(|term| term.is_blank_node()));
        self.ill_formed_triples += u64::from(subject.is_literal() || predicate.is_literal());
        if let Some(triple) = self.intern(triple, iri_kind)
            && self.spool_error.is_none()
        {
            self.spool_error =
                self.spool.push(&self.options.document_iri(triple.subject), triple).err();
        }
    }

    /// Fails if [`Self::add`] could not write a triple to disk.
    pub fn take_spool_error(&mut self) -> io::Result<()> {
        self.spool_error.take().map_or(Ok(()), Err)
    }

    /// The text for a triple's object in a document: an IRI's label if it has one, or else the IRI
    /// or the literal's lexical form.
    pub fn object_text<'a>(&'a self, triple: &CompactTriple<'a>) -> &'a str {
        if triple.kind == ObjectKind::Iri
            && !self.labels.is_empty()
            && let Some(label) = self.labels.get(&iri_hash(triple.text))
        {
            return &label.text;
        }
        triple.text
    }

    /// Calls `visit` with each triple of every document, and of every resource that may be
    /// embedded.
    pub fn for_each_triple(&self, mut visit: impl FnMut(&CompactTriple<'_>)) -> io::Result<()> {
        for chunk in self.spool.chunks() {
            CompactTriple::decode_all(&chunk?).iter().for_each(&mut visit);
        }
        for bytes in self.embeddable.values() {
            CompactTriple::decode_all(bytes).iter().for_each(&mut visit);
        }
        Ok(())
    }
}
