import { type ExtensionContext, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

export async function activate(context: ExtensionContext): Promise<void> {
  const command = workspace.getConfiguration("whip").get<string>("path", "whip");
  const client = new LanguageClient(
    "whip",
    "WhippleScript",
    { command, args: ["lsp"] },
    { documentSelector: [{ language: "whip" }] },
  );
  context.subscriptions.push(client);
  await client.start();
}
