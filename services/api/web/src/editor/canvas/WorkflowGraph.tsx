import { ReactFlowProvider } from "@xyflow/react";
import { useMemo } from "react";
import { Loaded } from "../../ui/states";
import { type Catalog, useCatalog } from "../blocks";
import type { Progress } from "../draft";
import { nodesIn, parse } from "../file";
import { Board } from "./Board";
import { useElements } from "./elements";

const FIT = { padding: "20px", maxZoom: 1 } as const;

type GraphProps = {
  /** A workflow file, YAML or JSON. */
  source: string;
  progress: Progress;
  selected?: string | null;
  onSelect?: (id: string) => void;
};

/** A workflow that cannot be edited. It fills its parent, which needs a height. */
export function WorkflowGraph(props: GraphProps) {
  return (
    <Loaded query={useCatalog()}>
      {(catalog) => (
        <ReactFlowProvider>
          <Graph {...props} catalog={catalog} />
        </ReactFlowProvider>
      )}
    </Loaded>
  );
}

function Graph(props: GraphProps & { catalog: Catalog }) {
  const { source, catalog, progress, selected, onSelect } = props;
  const nodes = useMemo(() => nodesIn(parse(source)), [source]);
  const drawing = { nodes, catalog, progress, selected: selected ? [selected] : [] };
  const { cards, wires } = useElements(drawing);
  return (
    <Board
      nodes={cards}
      edges={wires}
      fitViewOptions={FIT}
      nodesDraggable={false}
      nodesConnectable={false}
      edgesFocusable={false}
      multiSelectionKeyCode={null}
      selectionKeyCode={null}
      onNodesChange={(changes) => {
        const chosen = changes.getByType("select").find((change) => change.selected);
        if (chosen) onSelect?.(chosen.id);
      }}
    />
  );
}
