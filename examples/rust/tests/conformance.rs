//! All that it takes to check a padding kernel for float32 rows.

use jagcheck::{
    AnyTensor, Capabilities, DType, Implementation, IndexType, Memory, PartitionType, Refusal,
    Tensor, ops,
};
use jagcheck_example::{longest_row, pad};

struct Mine;

impl Implementation for Mine {
    fn narrow(&self, capabilities: &mut Capabilities) {
        capabilities.dtypes = vec![DType::Float32];
        capabilities.partition_types = vec![PartitionType::RowSplits];
        capabilities.index_dtypes = vec![IndexType::Int64];
        capabilities.max_ragged_rank = Some(1);
        capabilities.valid_only = true;
        capabilities.without = vec!["inner-axes".into()];
    }

    fn ragged_to_dense(
        &mut self,
        args: &ops::RaggedToDense,
        memory: &Memory,
    ) -> Result<AnyTensor, Refusal> {
        let (values, fill) = (args.values.view::<f32>()?, args.default.view::<f32>()?);
        let splits = &args.partitions[0].data;
        let requested = |axis: usize| Some(args.shape.dims()?[axis].known()? as usize);
        let rows = requested(0).unwrap_or(splits.len() - 1);
        let width = requested(1).unwrap_or_else(|| longest_row(splits));

        // These buffers lie against guard pages, and the output starts as poison.
        let out = memory.output(rows * width);
        pad(memory.input(values.data()), memory.input(splits), width, fill.data()[0], out);
        Ok(Tensor::new(&[rows, width], out.to_vec())?.into())
    }
}

#[test]
fn padding_conforms() {
    jagcheck::test(&mut Mine);
}
