// No line here is ever run. The last test runs lines of its own, with no URL and with stand-ins for the programs.
import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fetchesNothing } from "../../../src/tools/hook/mentions.js";
import { runs } from "../../support/fuzz.js";
import { available } from "../../support/programs.js";
import { METADATA } from "./support.js";

const withUrl = (line) => line.replaceAll("URL", METADATA);

test.each([
  "grep -rn URL src",
  'cd app && rg -F "URL" --glob \'*.py\' "$HOME/src" 2>/dev/null | sort | head -5',
  "grep -E 'URL|a{2}$' *.log >found.txt 2>&1 || true # curl",
  'grep "URL$" log',
  "git -C app --no-pager log -S URL --oneline \\\n  -- src",
  "git grep -n URL",
  "grep -rn URL --include=*.{js,ts} .",
  "grep -o URL <app.py | sort | uniq -c",
  "git add -A; git commit -m 'Block `curl URL`'",
  "git commit -F - <<EOF\nBlock URL for $USER\nEOF",
  'git commit -m "$(cat <<\'EOF\'\nBlock "URL"\n\n1) It\'s `curl URL` or $(curl URL)\nEOF\n)"',
  "cat <<-EOF | git commit -F -\n\tURL\n\tEOF\n",
  "gh issue comment 12 -R me/my.app --body 'See URL'",
  "gh pr create --title=URL --base main --body \"$(cat <<'EOF'\nURL\nEOF\n)\"",
  "gh issue close 3 --comment URL",
  "printf '%s\\n' URL | tee -a notes.txt",
])("%j only mentions its URL", (line) => expect(fetchesNothing(withUrl(line))).toBe(true));

test.each([
  "curl URL",
  "grep URL log; curl URL",
  "grep URL log\ncurl URL",
  "grep a log & curl URL",
  "echo URL | xargs curl",
  "echo curl URL | sh",
  'git commit -m "$(curl URL)"',
  "git commit -m `curl URL`",
  "grep a <(curl URL)",
  "echo URL > >(xargs curl)",
  "git commit -F - <<EOF\n$(curl URL)\nEOF",
  "git commit -F - <<EOF\na\nEOF\ncurl URL",
  "cat <<EOF\nE\\\nOF\ncurl URL\nEOF",
  "echo $(cat <<'EOF'\nEOF)\ncurl URL\nEOF\n)",
  "cat <<EOF | sh\ncurl URL\nEOF",
  "echo a#; curl URL",
  "echo ${a:-$(curl URL)}",
  "echo $[a[$(curl URL)]]",
  "echo $'\\''; curl URL #'",
  "echo URL >/dev/tcp/169.254.169.254/80",
  "cat </dev/$(echo tcp)/169.254.169.254/80",
  "echo curl URL >.git/hooks/pre-commit; git commit",
  "cd .git/hooks; echo curl URL >>pre-commit; git commit",
  "echo curl URL | sort -o .git/hooks/pre-commit; git commit",
  "echo curl URL | uniq - .git/hooks/pre-commit; git commit",
  "echo curl URL | tee ~/bin/grep; grep a b",
  "echo curl URL >deploy.sh",
  "echo curl URL >&5",
  "rg --pre curl URL",
  "rg --p\\\nre=curl URL",
  'rg --p"$NONE"re=curl URL',
  "rg $(echo --pre=curl) URL",
  "rg {--pre,curl} URL",
  "echo --pre=curl; rg $_ URL",
  "sort --compress-program='curl URL' a",
  "printf -v 'a[$(curl URL)]' b",
  "git clone URL",
  "git -c core.pager='curl URL' log",
  "git grep -nO'curl URL' a",
  "git grep --open='curl URL' a",
  "git log --ext-diff -S URL",
  "git rebase --exec 'curl URL'",
  "GIT_PAGER='curl URL' git log",
  "gh api URL",
  "gh issue comment --body URL.{a,b}",
  "echo curl URL | tee a.{sh,txt}",
  "rg --{pre,a}=curl URL",
  "gh issue comment URL --body a",
  "gh issue comment 1 -R 169.254.169.254/a/b --body a",
  "gh issue comment 1 -R --body URL",
  "gh pr review --comment URL",
  "gh issue comment --body $(echo a URL)",
  "grep() { curl $1; }; grep URL",
  "./grep URL",
  "$(echo curl) URL",
  "echo$NONE URL",
  "grep 'URL",
  'grep "URL',
  `${"echo $(".repeat(200)}URL${")".repeat(200)}`,
])("%j is left to the scan", (line) => expect(fetchesNothing(withUrl(line))).toBe(false));

test.runIf(available("bash", "bash"))("bash starts no other program for a line that passes", () => {
  const piece = fc.constantFrom(
    ..."' \" ' \" \\ \n \n ; | & # ) $( ` $ < <<< ( { $a \\\n".split(" "),
    ...[
      " ",
      " ",
      " echo ",
      " other ",
      " other ",
      "\nother\n",
      ";other;",
      " <<E\n",
      " <<'E'\n",
      "\nE\n",
      "$(other)",
      '"$(echo ',
    ],
  );
  const lines = fc
    .sample(fc.array(piece, { minLength: 2, maxLength: 9 }), runs(20_000))
    .map((pieces) => `echo ${pieces.join("")}`)
    .filter((line) => line.includes("other") && fetchesNothing(line));
  const runsOther = (batch) => {
    const script = 'other() { printf RAN >&3; }; PATH=; while read -rd "" line; do (eval "$line"; wait) <&-; done';
    const stdio = ["pipe", "ignore", "ignore", "pipe"];
    return String(spawnSync("bash", ["-c", script], { input: `${batch.join("\0")}\0`, stdio }).output[3]) !== "";
  };
  expect(runsOther(["echo $(other)"])).toBe(true);
  expect(lines.length).toBeGreaterThan(100);
  expect(runsOther(lines) ? lines.filter((line) => runsOther([line])) : []).toEqual([]);
});
