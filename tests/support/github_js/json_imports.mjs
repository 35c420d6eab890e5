// The parser imports its schemas without the attribute that Node demands.
export function load(url, context, next) {
  const json = { ...context, importAttributes: { type: "json" } };
  return next(url, url.endsWith(".json") ? json : context);
}
