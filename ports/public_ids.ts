// Public IDs such as ord_ecj6thj3tt3ea, as the Rust crate id-types writes and reads them.
//
// Copy this file into your server's code. It needs only Node's standard library. Never send the
// secret to a browser.
//
//     const orders = new Key(Buffer.from(process.env.PUBLIC_ID_SECRET ?? ""), "ord");
//     assert(orders.reveal(orders.hide(1n)) === 1n);
//
// Every well-formed text reveals some number, so check that the caller may see that row.

import { hkdfSync } from "node:crypto";

const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
// Rust's white space, which is not JavaScript's.
const SPACE = "[\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*";
// The last digit holds only four bits, so it is even. The flag `u` would let letters outside ASCII match.
const TEXT = new RegExp(`^${SPACE}([a-z0-9]{1,16})_([0-9a-tv-z]{12}[02468acegjmoprtwy])${SPACE}$`, "i");

/** Turns the numbers of one prefix into public IDs, and back. Bad input throws an `Error`. */
export class Key {
  readonly #prefix: string;
  readonly #roundKeys: number[] = [];

  constructor(secret: Uint8Array, prefix: string) {
    // Node's own error would show the value.
    if (!(secret instanceof Uint8Array)) {
      throw new TypeError("the secret for public IDs must be bytes, so pass text through Buffer.from");
    }
    if (secret.length < 16) {
      throw new Error("the secret for public IDs must have at least 16 bytes");
    }
    if (typeof prefix !== "string" || !/^[a-z0-9]{1,16}$/.test(prefix)) {
      throw new Error("a prefix must be 1 to 16 of a-z and 0-9");
    }
    this.#prefix = prefix;
    // HKDF-SHA256, and then the key schedule of Speck64/128.
    const key = new DataView(hkdfSync("sha256", secret, "", `public id v1 ${prefix}`, 16));
    const words = [8, 4, 0].map((at) => key.getInt32(at));
    let roundKey = key.getInt32(12);
    for (let step = 0; step < 27; step++) {
      this.#roundKeys.push(roundKey);
      [words[step % 3], roundKey] = round(words[step % 3]!, roundKey, step);
    }
  }

  /** The public ID of a signed 64-bit number. */
  hide(number: bigint): string {
    if (typeof number !== "bigint" || BigInt.asIntN(64, number) !== number) {
      throw new Error("an ID must be a signed 64-bit number, as a bigint");
    }
    let [x, y] = split(number);
    for (const roundKey of this.#roundKeys) {
      [x, y] = round(x, y, roundKey);
    }
    const bits = join(x, y) << 1n;
    let text = `${this.#prefix}_`;
    for (let shift = 60n; shift >= 0n; shift -= 5n) {
      text += ALPHABET.charAt(Number((bits >> shift) & 31n));
    }
    return text;
  }

  /** The number of a public ID. It ignores letter case and surrounding spaces. */
  reveal(text: string): bigint {
    const [, prefix, digits] = TEXT.exec(text)?.map((part) => part.toLowerCase()) ?? [];
    if (!prefix || !digits) {
      throw new Error(
        `this is not a public ID; one is ${this.#prefix}_ and 13 letters and digits, ` +
          "so check that it was copied whole",
      );
    }
    if (prefix !== this.#prefix) {
      throw new Error(`this public ID is of another type: its prefix is ${prefix}, not ${this.#prefix}`);
    }
    let bits = 0n;
    for (const digit of digits.replace(/[il]/g, "1").replace(/o/g, "0")) {
      bits = (bits << 5n) | BigInt(ALPHABET.indexOf(digit));
    }
    let [x, y] = split(bits >> 1n);
    for (const roundKey of [...this.#roundKeys].reverse()) {
      y = rotateRight(x ^ y, 3);
      x = rotateRight((x ^ roundKey) - y, 24);
    }
    return BigInt.asIntN(64, join(x, y));
  }
}

// JavaScript's bit operators cut each word to 32 bits.
function round(x: number, y: number, key: number): [number, number] {
  x = (rotateRight(x, 8) + y) ^ key;
  return [x, rotateRight(y, 29) ^ x];
}

function rotateRight(word: number, bits: number): number {
  return (word >>> bits) | (word << (32 - bits));
}

function split(block: bigint): [number, number] {
  return [Number(BigInt.asIntN(32, block >> 32n)), Number(BigInt.asIntN(32, block))];
}

function join(x: number, y: number): bigint {
  return (BigInt(x >>> 0) << 32n) | BigInt(y >>> 0);
}
