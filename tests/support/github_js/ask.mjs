// Reads one request as JSON on stdin, and answers it with GitHub's own libraries.
import { readFileSync } from "node:fs";
import { register } from "node:module";

register("./json_imports.mjs", import.meta.url);
const { Evaluator, Lexer, Parser, data } = await import("@actions/expressions");
const workflows = await import("@actions/workflow-parser");
const actions = await import("@actions/workflow-parser/actions/index");

const request = JSON.parse(readFileSync(0, "utf8"));
const trace = new workflows.NoOperationTraceWriter();

async function check(name, content) {
  const isAction = name.endsWith("action.yml");
  const parse = isAction ? actions.parseAction : workflows.parseWorkflow;
  const { context, value } = parse({ name, content }, trace);
  let converted = null;
  if (value && isAction) {
    actions.convertActionTemplate(context, value);
  } else if (value) {
    const called = { getFileContent: async ({ path }) => ({ name: path, content: request.files[path] }) };
    const options = { fetchReusableWorkflowDepth: 1 };
    converted = await workflows.convertWorkflowTemplate(context, value, called, options);
  }
  const keys = (job) => [...job.container].map((pair) => pair.key.value ?? null);
  return {
    errors: context.errors.getErrors().map((error) => error.message),
    containers: (converted?.jobs ?? []).filter((job) => job.container?.count).map(keys),
  };
}

function evaluate([expression, contexts]) {
  const tree = new Parser(new Lexer(expression).lex().tokens, Object.keys(contexts), []).parse();
  const result = new Evaluator(tree, JSON.parse(JSON.stringify(contexts), data.reviver)).evaluate();
  return JSON.parse(JSON.stringify(result, data.replacer));
}

const answers = request.files
  ? await Promise.all(Object.entries(request.files).map(([name, text]) => check(name, text)))
  : request.expressions.map(evaluate);
console.log(JSON.stringify(answers));
