//! Telling look-alike pointees apart by all that leads to them, and all that they lead to.
//!
//! This is colour refinement on the graphs of both documents at once. A group of nodes leaves its class only if
//! it has as many from one document as from the other, so a real change does not spread to what surrounds it.

use std::collections::{BTreeMap, HashMap};

use crate::diff::hash;

/// The class of the nodes that have no match.
const UNMATCHED: usize = 0;

struct Node {
    side: usize,
    /// A hash of what it holds, apart from other nodes.
    contents: u64,
    /// The other end of each edge, and a hash of the edge as that end sees it.
    edges: Vec<(usize, u64)>,
    class: usize,
    /// A hash of its edges, with the classes at their other ends.
    surroundings: u64,
}

/// The pointees of two documents, and the containers that hold their pointers.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// By document and id.
    pub pointees: HashMap<(usize, u64), usize>,
    class_sizes: Vec<usize>,
    /// Those that each class began with.
    class_members: Vec<Vec<usize>>,
    /// The nodes whose surroundings have changed.
    touched: Vec<usize>,
}

impl Graph {
    pub fn add(&mut self, side: usize, contents: u64) -> usize {
        self.nodes.push(Node { side, contents, edges: Vec::new(), class: UNMATCHED, surroundings: 0 });
        self.nodes.len() - 1
    }

    pub fn join(&mut self, parent: usize, child: usize, step: u64) {
        for (from, to, edge) in [(parent, child, hash((step, true))), (child, parent, hash((step, false)))] {
            self.nodes[from].edges.push((to, edge));
            self.nodes[to].surroundings = self.nodes[to].surroundings.wrapping_add(hash((edge, UNMATCHED)));
        }
    }

    /// Adds a part that holds no pointer.
    pub fn fill(&mut self, node: usize, part: u64) {
        self.nodes[node].contents = self.nodes[node].contents.wrapping_add(part);
    }

    fn make_class(&mut self, members: &[usize]) {
        let class = self.class_sizes.len();
        self.class_sizes.push(members.len());
        self.class_members.push(members.to_vec());
        for &member in members {
            let former = std::mem::replace(&mut self.nodes[member].class, class);
            self.class_sizes[former] -= 1;
            for at in 0..self.nodes[member].edges.len() {
                let (other, edge) = self.nodes[member].edges[at];
                let sum = &mut self.nodes[other].surroundings;
                *sum = sum.wrapping_sub(hash((edge, former))).wrapping_add(hash((edge, class)));
                self.touched.push(other);
            }
        }
    }

    fn split(&mut self, nodes: Vec<usize>, feature: impl Fn(usize, &Node) -> u64) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for at in nodes {
            groups.entry((self.nodes[at].class, feature(at, &self.nodes[at]))).or_default().push(at);
        }
        for ((class, _), members) in groups {
            let is_balanced =
                members.iter().map(|&at| self.nodes[at].side).sum::<usize>() * 2 == members.len();
            if is_balanced && (class == UNMATCHED || members.len() < self.class_sizes[class]) {
                self.make_class(&members);
            }
        }
    }

    fn refine(&mut self) {
        while !self.touched.is_empty() {
            let mut touched = std::mem::take(&mut self.touched);
            touched.sort_unstable();
            touched.dedup();
            self.split(touched, |_, node| node.surroundings);
        }
    }

    fn is_undecided(&self, node: usize) -> bool {
        let class = self.nodes[node].class;
        class != UNMATCHED && self.class_sizes[class] > 2
    }

    /// The size of the cluster of undecided nodes that each lies in. Refinement alone cannot tell a ring of three
    /// look-alikes from a ring of six.
    fn cluster_sizes(&self) -> Vec<u64> {
        let mut sizes = vec![0; self.nodes.len()];
        for start in 0..self.nodes.len() {
            let (mut cluster, mut waiting) = (Vec::new(), vec![start]);
            while let Some(node) = waiting.pop() {
                if sizes[node] == 0 && self.is_undecided(node) {
                    sizes[node] = 1;
                    cluster.push(node);
                    waiting.extend(self.nodes[node].edges.iter().map(|&(other, _)| other));
                }
            }
            cluster.iter().for_each(|&node| sizes[node] = cluster.len() as u64);
        }
        sizes
    }

    /// For each pointee that has a match, by document and id: a number that only those two have.
    pub fn matches(mut self) -> HashMap<(usize, u64), usize> {
        let all: Vec<_> = (0..self.nodes.len()).collect();
        (self.class_sizes, self.class_members) = (vec![all.len()], vec![Vec::new()]);
        self.split(all.clone(), |_, node| node.contents);
        self.touched.clone_from(&all);
        self.refine();
        let sizes = self.cluster_sizes();
        self.split(all.clone(), |at, _| sizes[at]);
        self.refine();

        // Nothing tells the rest apart, so any choice will do, as long as the later ones follow from it.
        for node in all {
            if self.nodes[node].side != 0 || !self.is_undecided(node) {
                continue;
            }
            let class = self.nodes[node].class;
            let mut candidates = std::iter::from_fn(|| self.class_members[class].pop());
            if let Some(twin) =
                candidates.find(|&at| self.nodes[at].class == class && self.nodes[at].side != 0)
            {
                self.make_class(&[node, twin]);
                self.refine();
            }
        }
        let classes = self.pointees.iter().map(|(&pointee, &node)| (pointee, self.nodes[node].class));
        classes.filter(|&(_, class)| class != UNMATCHED).collect()
    }
}
