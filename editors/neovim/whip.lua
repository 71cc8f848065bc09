vim.filetype.add({ extension = { whip = "whip", coerce = "whip" } })
vim.lsp.config("whip", { cmd = { "whip", "lsp" }, filetypes = { "whip" } })
vim.lsp.enable("whip")
