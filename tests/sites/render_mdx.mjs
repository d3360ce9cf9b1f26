// Prints a JSON list with the HTML of each MDX file. Headings get their ids as in Docusaurus.
import { readFileSync } from "node:fs";
import { evaluate } from "@mdx-js/mdx";
import Slugger from "github-slugger";
import { createElement } from "react";
import { renderToStaticMarkup } from "react-dom/server";
import * as runtime from "react/jsx-runtime";

const textOf = (node) => node.value ?? (node.children ?? []).map(textOf).join("");
const headingIds = () => (tree) => {
  const slugger = new Slugger();
  for (const node of tree.children.filter((it) => it.type === "heading")) {
    node.data = { hProperties: { id: slugger.slug(textOf(node)) } };
  }
};
const component = (name) => [name, ({ children }) => createElement("span", { "data-component": name }, children)];
const components = Object.fromEntries(["Code", "Tabs", "TabItem", "Callout"].map(component));

const pages = [];
for (const file of process.argv.slice(2)) {
  const page = await evaluate(readFileSync(file), { ...runtime, remarkPlugins: [headingIds] });
  pages.push(renderToStaticMarkup(createElement(page.default, { components })));
}
console.log(JSON.stringify(pages));
