//! An editor that talks to the real server in memory.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lsp_server::{Connection, Message, Notification, Request};
use serde_json::{Value, json};

pub(crate) struct Editor {
    connection: Connection,
    texts: BTreeMap<String, String>,
    published: BTreeMap<String, Value>,
}

pub(crate) fn uri(name: &str) -> String {
    format!("file:///my%20project/{name}")
}

impl Editor {
    /// With these files saved, and the first of them open.
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let (connection, server) = Connection::memory();
        let saved = files
            .iter()
            .map(|(name, text)| (PathBuf::from("/my project").join(name), text.to_string()));
        let disk: BTreeMap<_, _> = saved.collect();
        std::thread::spawn(move || whip_lsp::serve(&server, &disk));
        let texts = files.iter().map(|(name, text)| (uri(name), text.to_string())).collect();
        let mut editor = Editor { connection, texts, published: BTreeMap::new() };
        editor.request("initialize", json!({ "capabilities": {} })).unwrap();
        editor.notify("initialized", json!({}));
        editor.open(files[0].0);
        editor
    }

    pub(crate) fn notify(&self, method: &str, params: Value) {
        self.connection.sender.send(Notification::new(method.into(), params).into()).unwrap();
    }

    /// The result, or the message of the error.
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Result<Value, Box<str>> {
        self.connection.sender.send(Request::new(1.into(), method.into(), params).into()).unwrap();
        loop {
            match self.connection.receiver.recv().unwrap() {
                Message::Response(response) => {
                    return response.response_result.map_err(|error| error.message.into());
                }
                Message::Notification(Notification { params, .. }) => {
                    self.published.insert(
                        params["uri"].as_str().unwrap().into(),
                        params["diagnostics"].clone(),
                    );
                }
                Message::Request(request) => panic!("{request:?}"),
            }
        }
    }

    pub(crate) fn open(&self, name: &str) {
        let document = json!({ "uri": uri(name), "languageId": "whip", "version": 1, "text": self.text(name) });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
    }

    pub(crate) fn text(&self, name: &str) -> &str {
        &self.texts[&uri(name)]
    }

    pub(crate) fn replace(&mut self, name: &str, old: &str, new: &str) {
        let text = self.text(name).replacen(old, new, 1);
        let document = json!({ "uri": uri(name), "version": 2 });
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [{ "text": text }] }),
        );
        self.texts.insert(uri(name), text);
    }

    pub(crate) fn diagnostics(&mut self, name: &str) -> Value {
        // Whatever was due is published before any answer.
        self.request("unknown", json!({})).unwrap_err();
        self.published[&uri(name)].clone()
    }

    /// The position of the `^` in `marked`, which is otherwise text of the file.
    pub(crate) fn position(&self, name: &str, marked: &str) -> Value {
        let offset =
            self.text(name).find(&marked.replace('^', "")).unwrap() + marked.find('^').unwrap();
        let before = &self.text(name)[..offset];
        let character = before.rsplit('\n').next().unwrap().encode_utf16().count();
        json!({ "line": before.matches('\n').count(), "character": character })
    }

    /// Makes a request about a place in `main.whip`.
    pub(crate) fn ask(
        &mut self,
        method: &str,
        marked: &str,
        mut params: Value,
    ) -> Result<Value, Box<str>> {
        let position = self.position("main.whip", marked);
        params["textDocument"] = json!({ "uri": uri("main.whip") });
        params["range"] = json!({ "start": position, "end": position });
        params["position"] = position;
        self.request(&format!("textDocument/{method}"), params)
    }

    /// Applies the `changes` of a workspace edit to the editor's own copies.
    pub(crate) fn apply(&mut self, changes: &Value) {
        for (uri, edits) in changes.as_object().unwrap() {
            let text = self.texts.get_mut(uri).unwrap();
            let mut units: Vec<u16> = text.encode_utf16().collect();
            let offset = |at: &Value| {
                let above = text.split_inclusive('\n').take(at["line"].as_u64().unwrap() as usize);
                above.flat_map(str::encode_utf16).count()
                    + at["character"].as_u64().unwrap() as usize
            };
            for edit in edits.as_array().unwrap().iter().rev() {
                let range = offset(&edit["range"]["start"])..offset(&edit["range"]["end"]);
                units.splice(range, edit["newText"].as_str().unwrap().encode_utf16());
            }
            *text = String::from_utf16(&units).unwrap();
        }
    }
}
