// Answers each line of JSON on stdin with GitHub's own libraries.
import { createInterface } from "node:readline";
import { Evaluator, Lexer, Parser, data } from "@actions/expressions";
import * as workflows from "@actions/workflow-parser";
import * as actions from "@actions/workflow-parser/actions/index";

const trace = new workflows.NoOperationTraceWriter();
const errorsOf = (context) => context.errors.getErrors().map((error) => error.message);

async function checkOne(name, files) {
  const isAction = name.endsWith("action.yml");
  const parse = isAction ? actions.parseAction : workflows.parseWorkflow;
  const { context, value } = parse({ name, content: files[name] }, trace);
  let converted = null;
  if (value && isAction) {
    actions.convertActionTemplate(context, value);
  } else if (value) {
    const called = { getFileContent: async ({ path }) => ({ name: path, content: files[path] }) };
    const options = { fetchReusableWorkflowDepth: 1 };
    converted = await workflows.convertWorkflowTemplate(context, value, called, options);
  }
  const keys = (job) => [...job.container].map((pair) => pair.key.value ?? null);
  return {
    errors: errorsOf(context),
    containers: (converted?.jobs ?? []).filter((job) => job.container?.count).map(keys),
  };
}

const questions = {
  check: (files) => Promise.all(Object.keys(files).map((name) => checkOne(name, files))),
  tokens(name, content) {
    const { context, value } = workflows.parseWorkflow({ name, content }, trace);
    if (errorsOf(context).length) throw new Error(errorsOf(context).join("\n"));
    return value;
  },
  evaluate(expression, contexts, status) {
    const functions = new Map();
    for (const [name, result] of Object.entries({ always: true, ...status })) {
      functions.set(name, { name, minArgs: 0, maxArgs: 0, call: () => new data.BooleanData(result) });
    }
    const words = new Lexer(expression).lex().tokens;
    const tree = new Parser(words, Object.keys(contexts), [...functions.values()]).parse();
    const known = JSON.parse(JSON.stringify(contexts), data.reviver);
    return JSON.parse(JSON.stringify(new Evaluator(tree, known, functions).evaluate(), data.replacer));
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [question, ...given] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: await questions[question](...given) }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
