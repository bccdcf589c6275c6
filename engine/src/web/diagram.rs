//! Draws the class diagram on an endpoint's page, in SVG. The largest classes are boxes in two
//! columns, with a row for each of their most used properties. Arrows run through the gap between
//! the columns, from a property's row to the header of its values' class, so that no line crosses a
//! word.

use super::text;
use crate::profile::Partition;
use askama::Template;
use itertools::Itertools;

const MAX_CLASSES: usize = 8;
/// This many rows of a box go first to properties that link to another box.
const MAX_PREFERRED_LINKS: usize = 3;
const MAX_ROWS: usize = 6;
const BOX_WIDTH: usize = 340;
const COLUMN_GAP: usize = 200;
const HEADER_HEIGHT: usize = 34;
const ROW_HEIGHT: usize = 22;
/// The characters that fit into a row, in the diagram's font.
const ROW_CHARACTERS: usize = 42;
const RDF_TYPE: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type";

/// One property of a class.
struct PropertyRow {
    property: String,
    /// The label of the class or datatype of most of the values.
    range: String,
    tooltip: String,
    /// The index of the box that the row links to.
    target: Option<usize>,
    /// The middle of the row, measured from the top of its box.
    y: usize,
}

struct ClassBox {
    iri: String,
    label: String,
    count: String,
    rows: Vec<PropertyRow>,
    x: usize,
    y: usize,
    height: usize,
}

#[derive(Template)]
#[template(path = "diagram.html")]
pub(super) struct Diagram {
    boxes: Vec<ClassBox>,
    /// The SVG path data of each arrow.
    links: Vec<String>,
    width: usize,
    height: usize,
    /// The number of classes that have no box.
    hidden_classes: usize,
}

/// The rows for the box of `class`. `shown` are the classes that have a box.
fn property_rows(class: &Partition<'_>, shown: &[Partition<'_>]) -> Vec<PropertyRow> {
    let properties = class.properties().into_iter().filter(|property| property.name != RDF_TYPE);
    let rows = properties.map(|property| {
        let (classes, datatypes) = (property.object_classes(), property.datatypes());
        // The range is the class or datatype of most values. Of equals, one that has a box wins.
        let box_index =
            |range: &Partition<'_>| shown.iter().position(|class| class.name == range.name);
        let ranges = classes.iter().chain(&datatypes).rev();
        let range = ranges.max_by_key(|range| (range.count, box_index(range).is_some()));
        let more_marker = if classes.len() + datatypes.len() > 1 { " +" } else { "" };
        let range_label = range.map(|range| {
            text::shortened(&text::label(&range.name), ROW_CHARACTERS / 2 - 3) + more_marker
        });
        let range_label = range_label.unwrap_or_default();
        let property_length = ROW_CHARACTERS - 2 - range_label.chars().count();
        let range_lines =
            classes.iter().chain(&datatypes).take(10).map(|range| format!("\n→ {}", range.name));
        PropertyRow {
            property: text::shortened(&text::label(&property.name), property_length),
            range: range_label,
            tooltip: format!("{}{}", property.name, range_lines.format("")),
            target: range.and_then(box_index),
            y: 0,
        }
    });
    let (mut links, others): (Vec<_>, Vec<_>) = rows.partition(|row| row.target.is_some());
    let mut rows = links.drain(..MAX_PREFERRED_LINKS.min(links.len())).collect_vec();
    rows.extend(others.into_iter().chain(links).take(MAX_ROWS - rows.len()));
    for (i, row) in rows.iter_mut().enumerate() {
        row.y = HEADER_HEIGHT + 4 + ROW_HEIGHT * i + ROW_HEIGHT / 2;
    }
    rows
}

/// The SVG path data of the arrow from a `row` of `from` to the header of `to`.
fn arrow_path(from: &ClassBox, row: &PropertyRow, to: &ClassBox) -> String {
    let is_left = |class: &ClassBox| class.x == 1;
    let edge = |class: &ClassBox| if is_left(class) { class.x + BOX_WIDTH } else { class.x };
    let (start, end) = (from.y + row.y, to.y + HEADER_HEIGHT / 2);
    // Within a column, a longer link swings out further.
    let swing = if from.x == to.x {
        (30 + start.abs_diff(end) / 5).min(COLUMN_GAP - 40)
    } else {
        COLUMN_GAP / 2
    };
    let beside_edge = |class: &ClassBox, distance: usize| {
        if is_left(class) { edge(class) + distance } else { edge(class) - distance }
    };
    format!(
        "M{} {start}C{} {start} {} {end} {} {end}",
        edge(from),
        beside_edge(from, swing),
        beside_edge(to, swing + 8),
        beside_edge(to, 8)
    )
}

impl Diagram {
    /// Draws `classes`, which have the largest first. `None` if there are none.
    pub fn new(classes: &[Partition<'_>]) -> Option<Self> {
        if classes.is_empty() {
            return None;
        }
        let shown = &classes[..classes.len().min(MAX_CLASSES)];
        // The first free y coordinate in each column. A box goes into the shorter one.
        let mut bottoms = [1, 1];
        let boxes = shown.iter().map(|class| {
            let rows = property_rows(class, shown);
            let column = usize::from(bottoms[1] < bottoms[0]);
            let height =
                HEADER_HEIGHT + if rows.is_empty() { 0 } else { 8 + ROW_HEIGHT * rows.len() };
            let count = class.count.map(text::number).unwrap_or_default();
            let y = bottoms[column];
            bottoms[column] += height + 20;
            ClassBox {
                iri: class.name.to_string(),
                label: text::shortened(&text::label(&class.name), ROW_CHARACTERS - 5 - count.len()),
                x: 1 + column * (BOX_WIDTH + COLUMN_GAP),
                count,
                rows,
                y,
                height,
            }
        });
        let boxes = boxes.collect_vec();
        let links = boxes.iter().flat_map(|from| {
            from.rows.iter().filter_map(|row| Some(arrow_path(from, row, &boxes[row.target?])))
        });
        Some(Self {
            links: links.collect(),
            width: 2 * BOX_WIDTH + COLUMN_GAP + 2,
            height: bottoms[0].max(bottoms[1]) - 19,
            hidden_classes: classes.len() - shown.len(),
            boxes,
        })
    }
}

impl askama::filters::HtmlSafe for Diagram {}
