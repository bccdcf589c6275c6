//! The largest classes as boxes in two columns. Links run through the gap between the columns,
//! from a property's row to its class's head, so that no line ever crosses a word.

use super::text;
use crate::profile::Counted;
use askama::Template;
use itertools::Itertools;

const CLASSES: usize = 8;
const LINKS: usize = 3;
const ROWS: usize = 6;
const BOX_WIDTH: usize = 340;
const GAP: usize = 200;
const HEAD: usize = 34;
const ROW: usize = 22;
/// Characters that fit into a row, in the diagram's font.
const CHARACTERS: usize = 42;
const TYPE: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type";

struct Row {
    property: String,
    range: String,
    tooltip: String,
    /// The box that it links to.
    target: Option<usize>,
    /// Its middle, from the top of its box.
    y: usize,
}

struct Class {
    iri: String,
    label: String,
    count: String,
    rows: Vec<Row>,
    x: usize,
    y: usize,
    height: usize,
}

#[derive(Template)]
#[template(path = "diagram.html")]
pub(super) struct Diagram {
    boxes: Vec<Class>,
    links: Vec<String>,
    width: usize,
    height: usize,
    left_out: usize,
}

fn rows(class: &Counted<'_>, shown: &[Counted<'_>]) -> Vec<Row> {
    let properties = class.properties().into_iter().filter(|property| property.name != TYPE);
    let rows = properties.map(|property| {
        let (classes, datatypes) = (property.object_classes(), property.datatypes());
        // What most of its values are, and of equals the one that has a box.
        let place = |range: &Counted<'_>| shown.iter().position(|own| own.name == range.name);
        let ranges = classes.iter().chain(&datatypes).rev();
        let range = ranges.max_by_key(|range| (range.count, place(range).is_some()));
        let others = if classes.len() + datatypes.len() > 1 { " +" } else { "" };
        let short =
            range.map(|own| text::shortened(&text::label(&own.name), CHARACTERS / 2 - 3) + others);
        let short = short.unwrap_or_default();
        let room = CHARACTERS - 2 - short.chars().count();
        let all = classes.iter().chain(&datatypes).take(10).map(|own| format!("\n→ {}", own.name));
        Row {
            property: text::shortened(&text::label(&property.name), room),
            range: short,
            tooltip: format!("{}{}", property.name, all.format("")),
            target: range.and_then(place),
            y: 0,
        }
    });
    let (mut links, others): (Vec<_>, Vec<_>) = rows.partition(|row| row.target.is_some());
    let mut rows = links.drain(..LINKS.min(links.len())).collect_vec();
    rows.extend(others.into_iter().chain(links).take(ROWS - rows.len()));
    rows.iter_mut().enumerate().for_each(|(i, row)| row.y = HEAD + 4 + ROW * i + ROW / 2);
    rows
}

/// The outline of the link from a row of `from` to the head of `to`.
fn link(from: &Class, row: &Row, to: &Class) -> String {
    let edge = |class: &Class| if class.x == 1 { class.x + BOX_WIDTH } else { class.x };
    let (start, end) = (from.y + row.y, to.y + HEAD / 2);
    // Within a column, a longer link swings out further.
    let swing = if from.x == to.x { (30 + start.abs_diff(end) / 5).min(GAP - 40) } else { GAP / 2 };
    let out =
        |class: &Class, by: usize| if class.x == 1 { edge(class) + by } else { edge(class) - by };
    format!(
        "M{} {start}C{} {start} {} {end} {} {end}",
        edge(from),
        out(from, swing),
        out(to, swing + 8),
        out(to, 8)
    )
}

impl Diagram {
    /// `classes` have the largest first.
    pub fn new(classes: &[Counted<'_>]) -> Option<Self> {
        let shown = Some(&classes[..classes.len().min(CLASSES)]).filter(|own| !own.is_empty())?;
        let mut bottoms = [1, 1];
        let boxes = shown.iter().map(|class| {
            let (rows, column) = (rows(class, shown), usize::from(bottoms[1] < bottoms[0]));
            let height = HEAD + if rows.is_empty() { 0 } else { 8 + ROW * rows.len() };
            let count = class.count.map(text::number).unwrap_or_default();
            let y = bottoms[column];
            bottoms[column] += height + 20;
            Class {
                iri: class.name.to_string(),
                label: text::shortened(&text::label(&class.name), CHARACTERS - 5 - count.len()),
                x: 1 + column * (BOX_WIDTH + GAP),
                count,
                rows,
                y,
                height,
            }
        });
        let boxes = boxes.collect_vec();
        let links = boxes.iter().flat_map(|from| {
            from.rows.iter().filter_map(|row| Some(link(from, row, &boxes[row.target?])))
        });
        Some(Self {
            links: links.collect(),
            width: 2 * BOX_WIDTH + GAP + 2,
            height: bottoms[0].max(bottoms[1]) - 19,
            left_out: classes.len() - shown.len(),
            boxes,
        })
    }
}

impl askama::filters::HtmlSafe for Diagram {}
