-- Drives `whip lsp` from a real Neovim, on a line whose bytes, characters and UTF-16 units differ.

local lines = {
  "workflow Shop(order: Order) -> string",
  "class Order { sku string }",
  "rule sell when Order as order => {",
  '  complete result "é🙂 {{ order.sku }} 日本 {{ order.skew }}"',
  "}",
}

---@param what string
---@param is_done fun(): boolean
local function await(what, is_done)
  assert(vim.wait(20000, is_done), "timed out waiting for " .. what)
end

---@param actual any
---@param expected any
local function same(actual, expected)
  assert(vim.deep_equal(actual, expected), vim.inspect({ actual = actual, expected = expected }))
end

--- The line, counted from 1, and the byte of it at which the word first stands.
---@param line integer
---@param word string
---@return integer[]
local function place(line, word)
  return { line, assert(vim.fn.getline(line):find(word, 1, true)) - 1 }
end

local file = vim.fn.tempname() .. ".whip"
vim.fn.writefile(lines, file)
vim.cmd.edit(file)

await("diagnostics", function() return #vim.diagnostic.get(0) > 0 end)
local problem = vim.diagnostic.get(0)[1]
same({ problem.lnum + 1, problem.col }, place(4, "skew"))

vim.api.nvim_buf_set_text(0, problem.lnum, problem.col, problem.end_lnum, problem.end_col, { "sku" })
await("the error to clear", function() return #vim.diagnostic.get(0) == 0 end)

vim.api.nvim_win_set_cursor(0, place(4, "sku"))
vim.lsp.buf.definition()
await("a definition", function() return vim.fn.line(".") ~= 4 end)
same(vim.api.nvim_win_get_cursor(0), place(2, "sku"))

vim.lsp.buf.rename("code")
await("a rename", function() return vim.fn.getline(2) ~= lines[2] end)
same(vim.fn.getline(2), "class Order { code string }")
same(vim.fn.getline(4), '  complete result "é🙂 {{ order.code }} 日本 {{ order.code }}"')

print("Neovim got diagnostics, a definition and a rename\n")
