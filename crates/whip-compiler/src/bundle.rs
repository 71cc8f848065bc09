//! Reads and parses the root file and everything that it includes.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use foldhash::HashSet;
use whip_ir::{SourceFile, text};
use whip_package::Imports;
use whip_syntax::ast::{Item, ItemKind, Name};
use whip_syntax::{ErrorKind, Form, MAX_NESTING, MAX_SOURCE_BYTES, Span};

use crate::diagnostic::{Diagnostics, Draft};
use crate::import::MANIFEST;
use crate::{Code, CompileError, Severity, Sources};

/// The files of a program, laid end to end in one range of offsets.
#[derive(Default)]
pub(crate) struct Files {
    sources: Vec<SourceFile>,
    bases: Vec<u32>,
    pub(crate) imports: Imports,
}

impl Files {
    pub(crate) fn add(&mut self, path: &Path, text: &str) -> u32 {
        // One offset lies between two files, so the end of one is not the start of the next.
        let last = self.bases.last().zip(self.sources.last());
        let base = last.map_or(0, |(base, file)| base + file.text.len() as u32 + 1);
        self.sources.push(SourceFile { path: path.to_string_lossy().into(), text: text.into() });
        self.bases.push(base);
        base
    }

    pub(crate) fn locate(&self, span: Span) -> whip_ir::Span {
        let file = self.bases.partition_point(|&base| base <= span.start) - 1;
        let base = self.bases[file];
        whip_ir::Span { file: file as u32, start: span.start - base, end: span.end - base }
    }

    /// The inverse of [`Self::locate`].
    pub(crate) fn span(&self, located: whip_ir::Span) -> Span {
        let base = self.bases[located.file as usize];
        Span { start: base + located.start, end: base + located.end }
    }

    pub(crate) fn text(&self, span: Span) -> &str {
        let whip_ir::Span { file, start, end } = self.locate(span);
        &self.sources[file as usize].text[start as usize..end as usize]
    }

    pub(crate) fn sources(&self) -> &[SourceFile] {
        &self.sources
    }

    /// The imported manifests come last, so that a stored program loads without its lock.
    pub(crate) fn into_sources(mut self) -> Vec<SourceFile> {
        let manifests = self.imports.packages();
        self.sources.extend(manifests.map(|it| SourceFile {
            path: text!("{MANIFEST}{}", it.name()),
            text: it.text.clone(),
        }));
        self.sources
    }
}

#[derive(Default)]
pub(crate) struct Parsed {
    pub(crate) files: Files,
    /// By file; an included one comes before the one that includes it.
    pub(crate) items: Vec<Vec<Item>>,
    pub(crate) diagnostics: Diagnostics,
}

pub(crate) fn read(
    root: &Path,
    sources: &dyn Sources,
    forms: &[Form],
) -> Result<Parsed, CompileError> {
    let mut reader = Reader {
        sources,
        forms,
        parsed: Parsed::default(),
        seen: HashSet::default(),
        open: Vec::new(),
        bytes_left: Some(MAX_SOURCE_BYTES),
        is_whole: true,
    };
    reader.file(root).map_err(|source| CompileError::Unreadable { path: root.into(), source })?;
    let Reader { parsed, is_whole, .. } = reader;
    if is_whole {
        Ok(parsed)
    } else {
        Err(CompileError::Refused(parsed.diagnostics.into_report(&parsed.files)))
    }
}

struct Reader<'a> {
    sources: &'a dyn Sources,
    forms: &'a [Form],
    parsed: Parsed,
    seen: HashSet<PathBuf>,
    /// The chain of includes that led here.
    open: Vec<PathBuf>,
    /// Nothing once the limit is passed.
    bytes_left: Option<usize>,
    /// False if some text is missing, whose declarations would then all seem unknown.
    is_whole: bool,
}

impl Reader<'_> {
    fn file(&mut self, path: &Path) -> io::Result<()> {
        let Some((text, base)) = self.text(path)? else { return Ok(()) };
        let whip_syntax::Parse { items, errors, .. } =
            whip_syntax::parse_with(&text, base, self.forms);
        for error in errors {
            self.is_whole &= !matches!(error.kind, ErrorKind::UnclosedText | ErrorKind::TooLarge);
            self.parsed.diagnostics.syntax(error);
        }
        if path.extension().is_some_and(|extension| extension == "coerce") {
            self.check_coerce_file(&items);
        }
        self.seen.insert(normalized(path));
        self.open.push(normalized(path));
        let mut includes = Vec::new();
        collect_includes(&items, &mut includes);
        let mut included = HashSet::default();
        for (owner, name) in includes {
            let target = normalized(&path.with_file_name("").join(&**name));
            if included.insert((owner, target.clone())) {
                self.include(name, &target);
            } else {
                self.error(Code::Include, name.span, format!("`{name}` is included twice"))
                    .help("remove this line");
            }
        }
        self.open.pop();
        self.parsed.items.push(items);
        Ok(())
    }

    /// The decoded text of a file, and the offset at which it starts.
    fn text(&mut self, path: &Path) -> io::Result<Option<(String, u32)>> {
        let Some(bytes_left) = self.bytes_left else { return Ok(None) };
        let mut bytes = Vec::new();
        self.sources.open(path)?.take(bytes_left as u64 + 1).read_to_end(&mut bytes)?;
        self.bytes_left = bytes_left.checked_sub(bytes.len());
        if self.bytes_left.is_none() {
            let start = self.parsed.files.add(path, "");
            let message = "the source of this program is larger than the limit of 16 MiB";
            self.stop(Code::TooLarge, Span { start, end: start }, message.into())
                .help("keep large data in a file, and `import` it");
            return Ok(None);
        }
        // The mark stays in the text, so offsets into UTF-8 are offsets into the file as saved.
        let encoding = Encoding::for_bom(&bytes).map_or(UTF_8, |(encoding, _)| encoding);
        let (text, is_malformed) = encoding.decode_without_bom_handling(&bytes);
        let base = self.parsed.files.add(path, &text);
        let fault = is_malformed.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten();
        let Some(fault) = fault else { return Ok(Some((text.into_owned(), base))) };
        let start = base + fault as u32;
        let span = Span { start, end: start + char::REPLACEMENT_CHARACTER.len_utf8() as u32 };
        self.stop(Code::Encoding, span, format!("this is not valid {}", encoding.name()))
            .help("save the file as UTF-8");
        Ok(None)
    }

    fn include(&mut self, name: &Name, target: &Path) {
        if Path::new(&**name).has_root() {
            self.stop(Code::Include, name.span, "an include cannot be an absolute path".into())
                .help("write the path from this file's folder");
        } else if !name.ends_with(".whip") && !name.ends_with(".coerce") {
            let message = format!("`{name}` ends in neither `.whip` nor `.coerce`");
            self.stop(Code::Include, name.span, message).help("only source files can be included");
        } else if let Some(first) = self.open.iter().position(|open| open == target) {
            let cycle = self.open[first..].iter().map(|path| path.to_string_lossy());
            let cycle: Vec<_> = cycle.chain([target.to_string_lossy()]).collect();
            let message = format!("these includes form a cycle: {}", cycle.join(" -> "));
            self.error(Code::Include, name.span, message)
                .help("move what the files share to one that includes neither");
        } else if self.open.len() > MAX_NESTING {
            let message = format!("includes nest more than {MAX_NESTING} levels deep");
            self.stop(Code::TooDeep, name.span, message);
        } else if !self.seen.contains(target)
            && let Err(cause) = self.file(target)
        {
            self.stop(
                Code::Include,
                name.span,
                format!("cannot read `{}`: {cause}", target.display()),
            )
            .help("the path starts from this file's folder");
        }
    }

    fn check_coerce_file(&mut self, items: &[Item]) {
        use ItemKind::{Broken, Class, Coercion, Enum};
        for item in items {
            if !matches!(item.kind, Class(_) | Enum(_) | Coercion(_) | Broken(_)) {
                let message = "a `.coerce` file holds only classes, enums and coercions";
                self.error(Code::Include, item.span, message.into())
                    .help("move this to a `.whip` file");
            }
        }
    }

    fn error(&mut self, code: Code, span: Span, message: String) -> &mut Draft {
        self.parsed.diagnostics.report(Severity::Error, code, span, message)
    }

    /// An error after which checking the rest would only mislead.
    fn stop(&mut self, code: Code, span: Span, message: String) -> &mut Draft {
        self.is_whole = false;
        self.error(code, span, message)
    }
}

/// Each include, with a mark of the list of items that holds it.
fn collect_includes<'a>(items: &'a [Item], includes: &mut Vec<(Span, &'a Name)>) {
    for item in items {
        match &item.kind {
            ItemKind::Include(name) => includes.push((items[0].span, name)),
            ItemKind::Pattern(pattern) => collect_includes(&pattern.items, includes),
            ItemKind::Workflow(workflow) => {
                collect_includes(workflow.items.as_deref().unwrap_or_default(), includes);
            }
            _ => {}
        }
    }
}

/// The path without `.` and with each `..` applied, so that two routes to a file agree.
fn normalized(path: &Path) -> PathBuf {
    let mut parts: Vec<Component> = Vec::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        let is_undone = |last: &mut Component| {
            part == Component::ParentDir && matches!(last, Component::Normal(_))
        };
        if parts.pop_if(is_undone).is_none() {
            parts.push(part);
        }
    }
    parts.into_iter().collect()
}
