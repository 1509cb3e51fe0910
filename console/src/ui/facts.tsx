import type { JSX } from "preact";

/** Names with their values. One without a value is left out. */
export function Facts(props: { class: "totals" | "fields"; facts: (string | undefined)[][] }): JSX.Element {
  return (
    <dl class={props.class}>
      {props.facts.map(
        ([name, value]) =>
          value && (
            <div>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
