//! Fitting evidence into an input. Whatever is left out is said to be, to the model and in reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::ask::{INPUT_BYTES, Part};
use crate::assignment::Assignment;
use crate::state::Omitted;
use crate::tree::{Inventory, Source, Unassessable};
use crate::{ChangeKind, Lines, Mode, Result, path};

/// Hunks are packed to this size, which leaves the other half of an input to contracts.
const PIECE_BYTES: usize = INPUT_BYTES / 2;
/// Past this, an inventory is counted by folders nearer to the root.
const COUNTS_BYTES: usize = 8 << 10;

/// A file as a model sees it.
#[derive(Clone, Default, Serialize)]
struct View<'a> {
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<ChangeKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_path: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    contents: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    excerpts: Vec<Excerpt>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    omitted: Vec<Omitted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_shown: Option<String>,
}

#[derive(Clone, Serialize)]
struct Excerpt {
    lines: Lines,
    text: String,
}

impl<'a> View<'a> {
    fn whole(source: &'a Source, mode: Mode) -> Self {
        let (is_diff, not_shown) = (mode == Mode::Diff, source.unassessable());
        let named = Self {
            path: &source.path,
            change: is_diff.then_some(source.kind),
            previous_path: source.previous_path.as_deref(),
            ..Self::default()
        };
        match not_shown {
            Some(reason) => Self { not_shown: Some(reason.to_string()), ..named },
            None => Self {
                before: source.text_before(),
                contents: source.text_after(),
                patch: is_diff.then(|| source.patch().into()),
                ..named
            },
        }
    }

    fn drop_before(&mut self) {
        self.omitted.extend(self.before.take().map(|_| Omitted::Before));
    }

    /// Keeps only these lines of the contents, which may be none.
    fn drop_contents(&mut self, kept: &[Lines]) {
        if let Some(text) = self.contents.take() {
            self.excerpts =
                kept.iter().map(|&lines| Excerpt { lines, text: lines.of(text) }).collect();
            self.omitted.push(Omitted::Contents);
        }
    }

    /// No more than it takes as JSON.
    fn least_bytes(&self) -> usize {
        let texts = [Some(self.path), self.before, self.contents, self.patch.as_deref()];
        texts.into_iter().flatten().map(str::len).sum()
    }
}

/// One way to show a file: in one subject or, hunk by hunk, in several.
pub(super) struct Showing {
    pub subjects: Vec<Arc<Part>>,
    pub omitted: Vec<Omitted>,
}

impl Showing {
    /// The ways to show a file, fullest first, as far as the first that fits this `room`.
    pub(super) fn ladder(source: &Source, mode: Mode, room: usize) -> Result<Vec<Self>> {
        let (mut view, mut ladder) = (View::whole(source, mode), Vec::new());
        let reductions: [fn(&mut View<'_>); 3] =
            [|_| {}, |it| it.drop_before(), |it| it.drop_contents(&[])];
        // Without a patch, the contents are all the evidence that there is.
        for reduce in reductions.into_iter().take(if mode == Mode::Diff { 3 } else { 1 }) {
            reduce(&mut view);
            let showing = Self { subjects: vec![Part::new(&view)?], omitted: view.omitted.clone() };
            let fits = showing.fits(room);
            ladder.push(showing);
            if fits {
                return Ok(ladder);
            }
        }
        if mode == Mode::Diff && source.edits().hunks.len() > 1 {
            view.omitted.push(Omitted::OtherHunks);
            let piece =
                |patch: String| Part::new(&View { patch: Some(patch.into()), ..view.clone() });
            let subjects =
                pieces(&source.edits().hunks).into_iter().map(piece).collect::<Result<_>>()?;
            ladder.push(Self { subjects, omitted: view.omitted });
        }
        Ok(ladder)
    }

    pub(super) fn fits(&self, room: usize) -> bool {
        self.bytes() <= room
    }

    /// Of its largest subject.
    pub(super) fn bytes(&self) -> usize {
        self.subjects.iter().map(|subject| subject.bytes()).max().unwrap_or(0)
    }
}

fn pieces(hunks: &[String]) -> Vec<String> {
    let mut pieces: Vec<String> = Vec::new();
    for hunk in hunks {
        match pieces.last_mut().filter(|piece| piece.len() + hunk.len() <= PIECE_BYTES) {
            Some(piece) => piece.push_str(hunk),
            None => pieces.push(hunk.clone()),
        }
    }
    pieces
}

/// What a combined input holds, and what it had to leave out.
#[derive(Clone, Debug, Serialize)]
pub struct Context {
    pub input_bytes: usize,
    pub limit_bytes: usize,
    pub included_files: usize,
    pub omitted_files: usize,
    pub selected_files: Vec<String>,
    pub support_files: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub before_omitted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inventory_counted: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contents_omitted: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub excerpts: BTreeMap<String, Vec<Lines>>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Unfit {
    #[error(
        "the files do not fit one input of 64 KiB together; name fewer paths, or record a conclusion"
    )]
    TooLarge,
    #[error("the context `{0}` cannot be shown: {1}")]
    Unavailable(String, Unassessable),
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
enum Listed<'a> {
    Paths(Inventory<'a>),
    FilesPerFolder(BTreeMap<&'a str, usize>),
}

#[derive(Clone, Serialize)]
struct Combined<'a> {
    files: Vec<View<'a>>,
    context: Vec<View<'a>>,
    /// Every file that the contract governs, shown or not.
    inventory: Listed<'a>,
}

impl Combined<'_> {
    fn within(&self, room: usize) -> Option<Arc<Part>> {
        let listed = match &self.inventory {
            Listed::Paths(paths) => {
                paths.counts().map(|(folder, count)| (folder.len() + 1) * count).sum()
            }
            Listed::FilesPerFolder(_) => 0,
        };
        let least =
            listed + self.files.iter().chain(&self.context).map(View::least_bytes).sum::<usize>();
        (least <= room).then(|| Part::new(self).ok())?.filter(|part| part.bytes() <= room)
    }
}

/// All of an assignment in one subject of at most `room` bytes.
pub(super) fn combine(
    assignment: &Assignment,
    inventory: Inventory<'_>,
    room: usize,
) -> Result<(Arc<Part>, Context), Unfit> {
    let governed = inventory.count();
    let mut combined = Combined {
        files: assignment.selected.iter().map(|it| View::whole(it, assignment.mode)).collect(),
        context: assignment
            .support
            .iter()
            .map(|it| support(assignment, it))
            .collect::<Result<_, _>>()?,
        inventory: Listed::Paths(inventory),
    };
    let subject = reduce(&mut combined, assignment, room).ok_or(Unfit::TooLarge)?;
    let Combined { files, context, inventory } = &combined;
    let paths = |views: &[View<'_>]| views.iter().map(|view| view.path.to_owned()).collect();
    let lacking = |part| files.iter().filter(move |view| view.omitted.contains(&part));
    let excerpted = files.iter().chain(context).filter(|view| !view.excerpts.is_empty());
    let lines = |view: &View<'_>| view.excerpts.iter().map(|excerpt| excerpt.lines).collect();
    let shown = files.iter().chain(context).filter(|view| view.not_shown.is_none());
    let is_governed = |view: &&View<'_>| {
        view.change != Some(ChangeKind::Deleted) && assignment.contract.governs(view.path)
    };
    let report = Context {
        input_bytes: INPUT_BYTES - room + subject.bytes(),
        limit_bytes: INPUT_BYTES,
        included_files: shown.clone().count(),
        omitted_files: governed.saturating_sub(shown.filter(is_governed).count()),
        selected_files: paths(files),
        support_files: paths(context),
        before_omitted: lacking(Omitted::Before).next().is_some(),
        inventory_counted: matches!(inventory, Listed::FilesPerFolder(_)),
        contents_omitted: lacking(Omitted::Contents).map(|view| view.path.to_owned()).collect(),
        excerpts: excerpted.map(|view| (view.path.to_owned(), lines(view))).collect(),
    };
    Ok((subject, report))
}

fn support<'a>(assignment: &Assignment, source: &'a Source) -> Result<View<'a>, Unfit> {
    if let Some(reason) = source.not_text() {
        return Err(Unfit::Unavailable(source.path.clone(), reason.clone()));
    }
    let mut view = View::whole(source, Mode::Full);
    if !assignment.excerpt(source).is_empty() {
        view.drop_contents(assignment.excerpt(source));
    }
    Ok(view)
}

fn reduce(combined: &mut Combined<'_>, assignment: &Assignment, room: usize) -> Option<Arc<Part>> {
    if let Some(subject) = combined.within(room) {
        return Some(subject);
    }
    combined.files.iter_mut().for_each(View::drop_before);
    if let Some(subject) = combined.within(room) {
        return Some(subject);
    }
    if let Listed::Paths(paths) = &combined.inventory {
        combined.inventory = Listed::FilesPerFolder(count_by_folder(paths));
    }
    let mut largest: Vec<usize> = (0..combined.files.len()).collect();
    largest.retain(|index| combined.files[*index].patch.is_some());
    largest.sort_by_key(|index| {
        std::cmp::Reverse(combined.files[*index].contents.map_or(0, str::len))
    });
    let without = |dropped: usize| {
        let mut reduced = combined.clone();
        for &index in &largest[..dropped] {
            reduced.files[index].drop_contents(assignment.excerpt(&assignment.selected[index]));
        }
        reduced
    };
    let counts: Vec<usize> = (0..largest.len()).collect();
    *combined = without(counts.partition_point(|count| without(*count).within(room).is_none()));
    combined.within(room)
}

fn count_by_folder<'a>(inventory: &Inventory<'a>) -> BTreeMap<&'a str, usize> {
    let (mut counts, depth): (Vec<_>, _) =
        (inventory.counts().collect(), |folder: &str| folder.matches('/').count());
    loop {
        let mut totals = foldhash::HashMap::default();
        counts.into_iter().for_each(|(folder, count)| *totals.entry(folder).or_default() += count);
        if totals.keys().map(|folder| folder.len() + size_of::<u64>()).sum::<usize>()
            <= COUNTS_BYTES
        {
            return totals.into_iter().collect();
        }
        let deepest = totals.keys().map(|folder| depth(folder)).max();
        let lifted =
            |folder| if Some(depth(folder)) == deepest { path::parent(folder) } else { folder };
        counts = totals.into_iter().map(|(folder, count)| (lifted(folder), count)).collect();
    }
}
