// Prints what the TypeScript port gives for each call in a JSON file.

import { strictEqual, throws } from "node:assert";
import { readFileSync } from "node:fs";
import { inspect } from "node:util";

import { Key } from "./public_ids";

type Call = { secret: string; prefix: string } & ({ hide: string } | { reveal: string });

function answer(call: Call): { Ok: string } | { Err: string } {
  try {
    const key = new Key(Buffer.from(call.secret), call.prefix);
    strictEqual(inspect(key), "Key {}");
    return { Ok: "hide" in call ? key.hide(BigInt(call.hide)) : String(key.reveal(call.reveal)) };
  } catch (error) {
    return { Err: (error as Error).message };
  }
}

throws(() => new Key(1234567890123456 as never, "ord"), /^\D*must be bytes\D*$/);

const calls: Call[] = JSON.parse(readFileSync(process.argv[2]!, "utf8"));
console.log(JSON.stringify(calls.map(answer)));
