//! A Gibbs sweep over linear units that pass through gates.
//!
//! A gate `g` and the states `y_k` of its units are drawn together. With those states integrated out,
//!
//! ```text
//! p(g)  ~  N(g; m, s^2) Z_k    where g picks unit k,        Z_k = integral of N(y; m_k, s_k^2) exp(b_k y - a_k y^2 / 2)
//! ```
//!
//! and the factor is 1 where it picks none. The unit that is picked then hears the layer below, and the others follow
//! their priors.

use fearless_simd::Simd;

use crate::{
    Activation, Lanes, LayerState, Streams, Sweep, conditional::Conditional, pieces::Choice, vector::Vector,
    weights::PANEL,
};

impl Sweep<'_> {
    #[inline(always)]
    pub(crate) fn update_gated<S: Simd>(
        &self,
        simd: S,
        layer: &mut LayerState,
        streams: &mut Streams,
        mut surprise: Option<&mut Lanes>,
    ) {
        let (activation, lateral) = (self.couplings.activation(), &self.couplings.blocks[0].within);
        let (units, size, zero) = (layer.outputs.len(), activation.group(), Vector::splat(simd, 0.0));
        streams.fill_uniform(simd, &mut layer.states);
        let mut projection = self.missing.product(simd, &layer.outputs);
        let (mut members, mut spans) = (Vec::with_capacity(size), Vec::with_capacity(size + 1));
        let (mut panel, mut inhibition) = (usize::MAX, [Lanes::default(); PANEL]);

        for (first, gate) in (0..units).step_by(size).zip(units..) {
            for unit in first..first + size {
                self.missing.add_column(unit, -layer.outputs[unit].load(simd), &mut projection);
            }
            members.clear();
            for unit in first..first + size {
                if panel != unit / PANEL {
                    panel = unit / PANEL;
                    inhibition = lateral.panel_product(simd, panel, &layer.outputs);
                }
                let drive = self.drive[unit].load(simd) - inhibition[unit % PANEL].load(simd);
                members.push(self.weakened(unit, drive, &projection, zero));
            }

            let prior = Conditional::prior(self.means[gate].load(simd), self.couplings.sd()[gate]);
            spans.clear();
            if matches!(activation, Activation::Gated) {
                spans.push(prior.span([f32::NEG_INFINITY, 0.0], [0.0; 2], zero));
            }
            for (member, conditional) in members.iter().enumerate() {
                spans.push(prior.span(activation.opening(member), [0.0; 2], conditional.linear_gain()));
            }
            let choice = Choice::among(&spans, layer.states[gate].load(simd));
            let pick = choice.state();
            layer.states[gate].store(pick);
            if let Some(total) = &mut surprise {
                **total += choice.surprise();
            }

            for (member, (unit, heard)) in (first..).zip(&members).enumerate() {
                let open = activation.passed(member, pick, zero + 1.0);
                let conditional = heard.hearing(heard.curvature * open, heard.drive * open);
                let uniform = layer.states[unit].load(simd);
                if let Some(total) = &mut surprise {
                    **total += conditional.surprise(&Activation::Linear, uniform);
                }
                let state = conditional.draw(&Activation::Linear, uniform);
                let output = activation.passed(member, pick, state);
                let change = output - layer.outputs[unit].load(simd);
                for (sum, &weight) in inhibition.iter_mut().zip(&lateral.panel(panel)[unit]) {
                    *sum += change * weight;
                }
                layer.states[unit].store(state);
                layer.outputs[unit].store(output);
                self.missing.add_column(unit, output, &mut projection);
            }
        }
    }
}
