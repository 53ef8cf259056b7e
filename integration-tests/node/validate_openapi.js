// Prints what is wrong with the OpenAPI document in the first argument, or nothing.

import { compileErrors, validate } from "@readme/openapi-parser";

const result = await validate(JSON.parse(process.argv[2]), { resolve: { external: false } });
if (!result.valid) {
  console.log(compileErrors(result));
}
