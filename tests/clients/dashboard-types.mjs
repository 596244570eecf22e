// Prints what the dashboard expects of each operation's output, which its `interface Outputs` says.
// The result is one JSON object, which has a JSON Schema under each operation's name.
//
// Usage: node dashboard-types.mjs TYPESCRIPT_PACKAGE TYPES_FILE

import { createRequire } from "node:module";

const [typescript, file] = process.argv.slice(2);
const ts = createRequire(import.meta.url)(typescript);
const program = ts.createProgram([file], { strict: true, types: [], lib: ["lib.es5.d.ts"] });
const checker = program.getTypeChecker();

const PRIMITIVES = [
  [ts.TypeFlags.StringLike, "string"],
  [ts.TypeFlags.NumberLike, "number"],
  [ts.TypeFlags.BooleanLike, "boolean"],
  [ts.TypeFlags.Null, "null"],
];

/** The JSON Schema of `type`, which lies inside the object types in `outer`. */
function schemaOf(type, outer = []) {
  if (type.flags & ts.TypeFlags.Any) throw new Error("a type is `any`, or is not defined");
  if (type.flags & ts.TypeFlags.Unknown) return {};
  const primitive = PRIMITIVES.find(([flags]) => type.flags & flags);
  if (primitive) return { type: primitive[1] };
  if (type.isUnion()) {
    const defined = type.types.filter((member) => !(member.flags & ts.TypeFlags.Undefined));
    return { anyOf: defined.map((member) => schemaOf(member, outer)) };
  }
  if (checker.isArrayType(type)) {
    return { type: "array", items: schemaOf(checker.getTypeArguments(type)[0], outer) };
  }
  // A type that contains itself is spelt out once.
  if (outer.includes(type)) return { type: "object" };

  const schema = { type: "object", properties: {}, required: [] };
  for (const property of type.getProperties()) {
    schema.properties[property.name] = schemaOf(checker.getTypeOfSymbol(property), [...outer, type]);
    if (!(property.flags & ts.SymbolFlags.Optional)) schema.required.push(property.name);
  }
  return schema;
}

const outputs = program.getSourceFile(file).statements.find((statement) => statement.name?.text === "Outputs");
console.log(JSON.stringify(schemaOf(checker.getTypeAtLocation(outputs)).properties));
