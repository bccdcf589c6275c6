//! All that a run has read, from which its documents are made.

use super::shape::{Shape, language_rank};
use super::spool::{Fact, Kind, Spool};
use foldhash::HashMap;
use indexmap::IndexMap;
use oxigraph::model::Term;
use siphasher::sip128::SipHasher13;
use std::io;
use std::sync::Arc;

/// Stands for an IRI.
pub(super) type Key = [u8; 16];

pub(super) fn key(iri: &str) -> Key {
    SipHasher13::new().hash(iri.as_bytes()).as_bytes()
}

pub(super) struct Predicate {
    pub is_kept: bool,
    /// Its place in `uriDescription`.
    label_rank: Option<usize>,
}

pub(super) struct Harvest {
    pub shape: Arc<Shape>,
    pub spool: Spool,
    pub predicates: IndexMap<String, Predicate, foldhash::fast::RandomState>,
    /// The best label of each IRI so far, with the ranks of its property and its language.
    labels: HashMap<Key, ((u16, u8), Box<str>)>,
    /// The facts of each resource that may be embedded.
    pub described: HashMap<Key, Vec<u8>>,
    /// What each address of `indexTextFrom` has.
    pub texts: super::texts::Texts,
    /// Triples that were left out for a blank node.
    pub blank: u64,
    /// Those whose subject or predicate is a literal.
    pub ill_formed: u64,
    /// The first, where there is no one to tell.
    pub error: Option<io::Error>,
}

impl Harvest {
    pub fn new(shape: Arc<Shape>) -> io::Result<Self> {
        Ok(Self {
            shape,
            spool: Spool::new()?,
            predicates: IndexMap::default(),
            labels: HashMap::default(),
            described: HashMap::default(),
            texts: super::texts::Texts::new()?,
            blank: 0,
            ill_formed: 0,
            error: None,
        })
    }

    /// Notes `triple` if it is a label, and gives it as a fact.
    pub fn fact<'a>(&mut self, [s, p, o]: [&'a Term; 3], iri_kind: Kind) -> Option<Fact<'a>> {
        let (Term::NamedNode(subject), Term::NamedNode(property)) = (s, p) else { return None };
        let (subject, property) = (subject.as_str(), property.as_str());
        let predicate = self.predicates.get_index_of(property).unwrap_or_else(|| {
            let label_rank = self.shape.labels.iter().position(|own| own.as_str() == property);
            self.predicates
                .insert_full(
                    property.into(),
                    Predicate { is_kept: self.shape.keeps(property), label_rank },
                )
                .0
        });
        let (kind, tag, text) = match o {
            Term::Literal(literal) => {
                (Kind::Literal, literal.language().unwrap_or_default(), literal.value().trim())
            }
            Term::NamedNode(iri) => (iri_kind, "", iri.as_str()),
            Term::BlankNode(_) => (Kind::Literal, "", ""),
        };
        let Predicate { is_kept, label_rank } = self.predicates[predicate];
        if let Some(rank) = label_rank.filter(|_| kind == Kind::Literal && !text.is_empty())
            && let Some(language) = language_rank(tag, &self.shape.language)
        {
            let label = ((rank as u16, language), text.into());
            match self.labels.get(&key(subject)) {
                Some(best) if *best <= label => {}
                _ => _ = self.labels.insert(key(subject), label),
            }
        }
        Some(Fact { subject, predicate, kind, tag, text: if is_kept { text } else { "" } })
    }

    /// Adds `triple` to its subject's document.
    pub fn take(&mut self, triple: [&Term; 3], iri_kind: Kind) {
        self.blank += u64::from(triple.iter().any(|term| term.is_blank_node()));
        self.ill_formed += u64::from(triple[..2].iter().any(|term| term.is_literal()));
        if let Some(fact) = self.fact(triple, iri_kind).filter(|_| self.error.is_none()) {
            self.error = self.spool.push(&self.shape.about(fact.subject), fact).err();
        }
    }

    /// What a fact's object is called.
    pub fn text<'a>(&'a self, fact: &Fact<'a>) -> &'a str {
        let may_have_label = fact.kind == Kind::Iri && !self.labels.is_empty();
        may_have_label
            .then(|| self.labels.get(&key(fact.text)))
            .flatten()
            .map_or(fact.text, |label| &label.1)
    }

    /// Hands over each fact of a document, and of what may be embedded in one.
    pub fn each_fact(&self, mut take: impl FnMut(&Fact<'_>)) -> io::Result<()> {
        for load in self.spool.loads() {
            Fact::read(&load?).iter().for_each(&mut take);
        }
        self.described.values().for_each(|bytes| Fact::read(bytes).iter().for_each(&mut take));
        Ok(())
    }
}
