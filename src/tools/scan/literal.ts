/** Stands for a part of a string that is only known at run time. No host can hold this character. */
export const HOLE = "\ufffc";

/** The value of a string as the program would see it, which remembers where in the code each part was written. */
export class Literal {
  text = "";
  /** Pairs of an index into the text and an offset into the code, one wherever the two stop running in step. */
  readonly #marks: number[] = [];
  #shift: number | undefined;

  add(text: string, offset: number): this {
    if (text === "") return this;
    if (offset - this.text.length !== this.#shift) this.#marks.push(this.text.length, offset);
    this.#shift = offset - this.text.length;
    this.text += text;
    return this;
  }

  append(other: Literal): void {
    const marks = other.#marks;
    for (let mark = 0; mark < marks.length; mark += 2) {
      this.add(other.text.slice(marks[mark], marks[mark + 2]), marks[mark + 1] ?? 0);
    }
  }

  offsetOf(index: number): number {
    let low = 0;
    let high = this.#marks.length / 2 - 1;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((this.#marks[middle * 2] ?? 0) <= index) low = middle;
      else high = middle - 1;
    }
    return (this.#marks[low * 2 + 1] ?? 0) + index - (this.#marks[low * 2] ?? 0);
  }
}
