// Prints each of GitHub's event types with a schema that stands alone, its examples, and Ajv's verdict on each.
import { ajv, require } from "./ajv.mjs";

const catalogue = require("@octokit/webhooks-schemas");
ajv.addSchema(catalogue, "github");

function definitionsOf(schema, found = {}) {
  for (const [, name] of JSON.stringify(schema).matchAll(/"#\/definitions\/([^"]+)"/g)) {
    if (found[name]) continue;
    found[name] = catalogue.definitions[name];
    definitionsOf(found[name], found);
  }
  return found;
}

const types = new Map();
for (const [name, schema] of Object.entries(catalogue.definitions)) {
  if (name.includes("$") || name.endsWith("_event")) {
    types.set(name, { name, schema: { $schema: catalogue.$schema, ...schema, definitions: definitionsOf(schema) }, examples: [] });
  }
}
for (const edition of ["api.github.com", "ghes-31", "ghes-32", "ghes-33", "ghes-34", "ghes-35"]) {
  for (const { name, examples } of require(`@octokit/webhooks-examples/${edition}/index.json`)) {
    for (const payload of examples) {
      // A few of the enterprise server's events have no schema.
      const type = types.get(`${name}$${payload.action}`) ?? types.get(`${name}$event`) ?? types.get(`${name}_event`);
      type?.examples.push({ payload, valid: ajv.validate(`github#/definitions/${type.name}`, payload) });
    }
  }
}
console.log(JSON.stringify([...types.values()]));
